"""`clinstudy verify`: rechecks a bundle. It starts no Django and uses no network."""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis.errors import InputError

if TYPE_CHECKING:
    from analysis.bundle.reproduction import Corrected
    from analysis.bundle.verify import Verdict

SHOWN_PER_CHECK = 10
MAX_RECEIPT_BYTES = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="bundle.zip, from a study's export")
    parser.add_argument(
        "--fingerprint",
        "--receipt",
        action="append",
        default=[],
        metavar="HEX",
        help="the fingerprint on either receipt, or the receipt's file; repeat it to give both",
    )
    parser.add_argument("--authority", type=Path, metavar="CERT", help="the timestamp authority's root certificate")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write the recomputed tables and report here")
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")


def run(args: argparse.Namespace) -> None:
    from analysis.bundle.verify import verify

    fingerprints = [read_fingerprint(given) for given in args.fingerprint]
    with args.bundle.open("rb") as source:
        verdict = verify(source, fingerprints, args.authority.read_bytes() if args.authority else b"")
    if args.json:
        fields = ("verified", "records_intact", "results_reproduced", "fingerprints", "checks", "notes", "unproven")
        corrected = [each._asdict() for each in verdict.corrected]
        print(json.dumps({name: getattr(verdict, name) for name in fields} | {"corrected": corrected}, indent=1))
    else:
        print(*map(printable, describe(verdict)), sep="\n")
    if not verdict.verified:
        raise InputError(printable(f"{args.bundle.name} does not verify: {verdict.problems[0]}"))
    if args.out and verdict.records and verdict.analysis:
        from analysis.bundle.folder import staged
        from analysis.bundle.passages_table import PASSAGES, passages_csv
        from analysis.exports import JUDGMENTS, RATINGS, write_exports

        with staged(args.out, verdict.analysis.results, beside=[JUDGMENTS, RATINGS, PASSAGES]) as stage:
            write_exports(stage, *verdict.analysis)
            (stage / PASSAGES).write_bytes(passages_csv(verdict.records))


def read_fingerprint(given: str) -> str:
    """Registries and PDFs break a fingerprint with spaces, or show it in capitals."""
    if re.fullmatch(r"[0-9a-f]{64}", cleaned := re.sub(r"^sha-?256:|[\s:]", "", given.strip().lower())):
        return cleaned
    if len(given) > 255 or not Path(given).is_file():
        raise InputError(f"{given!r:.80} is neither a fingerprint of 64 hexadecimal digits nor a receipt's file.")
    with open(given, "rb") as file:
        found = set(re.findall(r"\b[0-9a-f]{64}\b", file.read(MAX_RECEIPT_BYTES).decode("latin-1").lower()))
    if len(found) != 1:
        raise InputError(f"{given} is not a receipt: it holds {len(found)} fingerprints, and a receipt holds one.")
    return found.pop()


def describe(verdict: "Verdict") -> list[str]:
    lines = []
    for title, problems in verdict.checks.items():
        lines += [f"{'FAILED' if problems else 'ok':<7}{title}", *_first_few(problems)]
    lines += ["", *(f"{kind.title() + ' fingerprint':<21}{value}" for kind, value in verdict.fingerprints.items())]
    lines += [*verdict.notes, *_corrections(verdict.superseded)]
    if verdict.verified and verdict.analysis:
        results = verdict.analysis.results
        lines += ["", *_findings(results)]
        if simulated := results["simulated_raters"]:
            lines.append(
                f"This is no finding about clinicians. The study has simulated raters: {', '.join(simulated)}."
            )
        lines += ["", "Not proven:", *(f"- {each}" for each in verdict.unproven)]
    lines += ["", *_verdicts(verdict)]
    return [*lines, "The bundle verifies."] if verdict.verified else lines


def _findings(results: dict[str, Any]) -> list[str]:
    from analysis.report import planned

    lines = [f"Primary result: {planned.lead(results)}"]
    for block in planned.further_findings(results):
        lines += [f"{block.title}:", *(f"- {each.sentence}" for each in block.findings)]
    return [*lines, planned.terms(results)]


def _first_few(entries: list[str]) -> list[str]:
    shown = entries[:SHOWN_PER_CHECK]
    if len(entries) > SHOWN_PER_CHECK:
        shown.append(f"... and {len(entries) - SHOWN_PER_CHECK:,} more, which --json lists.")
    return [f"{'':9}{entry}" for entry in shown]


def _corrections(corrected: list["Corrected"]) -> list[str]:
    """Both values of each result that a later method changed."""
    from analysis.bundle.reproduction import brief

    by_correction = defaultdict(list)
    for each in corrected:
        now = "no longer reported" if each.kind == "removed" else f"now {brief(each.recomputed)}"
        values = f"{each.result}: {brief(each.stored)} in the bundle, {now}"
        by_correction[f"Corrected in method {each.version}: {each.reason}"].append(values)
    return [line for heading, entries in by_correction.items() for line in ("", heading, *_first_few(entries))]


def _verdicts(verdict: "Verdict") -> list[str]:
    records = "The records are intact." if verdict.records_intact else "The records are NOT intact."
    if not verdict.results_reproduced:
        return [records, "The results are NOT reproduced."]
    if verdict.superseded:
        return [records, f"The results are reproduced, apart from those corrected since ({len(verdict.superseded):,})."]
    return [records, "The results are reproduced."]


def printable(line: str) -> str:
    """A bundle's names must not be able to write their own verdict on the terminal."""
    return "".join(character if character.isprintable() else "?" for character in line)
