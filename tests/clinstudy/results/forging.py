"""Taking a bundle apart and putting it together again, as a careless or a careful forger would."""

import io
import json
import warnings
import zipfile

from analysis.bundle.archive import Archive, index_of
from analysis.bundle.records import lines
from analysis.bundle.tabulate import analyze_records
from analysis.canonical import canonical, sha256
from analysis.results import results_json
from analysis.traces import Trace


def unpack(bundle):
    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pack(members, method=zipfile.ZIP_STORED):
    """`members` is a dict, or a list of pairs in which a name may come twice."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for name, content in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, content)
    return packed.getvalue()


def reindexed(members):
    hashes = {name: sha256(content) for name, content in members.items() if name != "index.json"}
    return pack(members | {"index.json": index_of(hashes)})


def edited(members, name, change):
    """`change` alters the parsed file in place."""
    is_lines = name.endswith(".jsonl")
    value = [json.loads(line) for line in members[name].splitlines()] if is_lines else json.loads(members[name])
    change(value)
    write = lines if is_lines else (lambda v: results_json(v).encode()) if name == "results.json" else canonical
    return members | {name: write(value)}


def reanalysed(members):
    records = Archive(io.BytesIO(pack(members))).records()
    analysis = analyze_records(records, lambda sha: Trace.from_bytes(members[f"traces/{sha}.safetensors"]))
    return members | {"results.json": results_json(analysis.results).encode()}
