"""How well do the built-in probes read topics and phrasings that they were not fitted to? There is no timing in it.

python -m benchmarks.probes [--model ID] [--states DIR] [--json]
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from analysis.canonical import sha256
from clinstudy.probes.built_in import BUILT_IN, built_in_pairs
from generation.models import load_model
from generation.probes.build import candidate_layers, kinds_fitted
from generation.probes.folds import make_folds
from generation.probes.reading import pooled_states
from generation.probes.validation import fit_and_validate

SHUFFLES = 5


def states_of(model, pairs, kind, layers, folder):
    path = folder / f"{sha256(json.dumps([model.fingerprint, pairs, kind, layers]))}.npy"
    if not path.exists():
        np.save(path, pooled_states(model, pairs, kind, layers))
    return np.load(path)


def shuffled(states, seed):
    """Swaps the two texts of a random half of the pairs."""
    swap = np.random.default_rng(seed).permutation(len(states)) % 2 == 1
    return np.where(swap[:, None, None, None], states[:, ::-1], states)


def measure(model, folder):
    layers = candidate_layers(model)
    for name, probe in BUILT_IN.items():
        pairs = built_in_pairs(name)
        folds = make_folds(pairs)
        for kind in kinds_fitted(probe.kind):
            states = states_of(model, pairs, kind, layers, folder)
            real, *controls = (
                fit_and_validate(each, pairs, folds, layers)[1]
                for each in (states, *(shuffled(states, seed) for seed in range(SHUFFLES)))
            )
            control = {key: [each[key] for each in controls] for key in ("auroc", "beats_chance")}
            yield {"probe": name, "kind": kind, **real, "shuffled": control}


def line(row):
    def percent(share):
        return "too few examples" if share is None else f"{share:.1%}"

    rivals = ", ".join(f"{name} {scores['auroc']:.3f}" for name, scores in row["baselines"].items())
    return (
        f"{row['probe']} on {row['kind']}s, layer {row['layer']}: AUROC {row['auroc']:.3f}"
        f" ({row['ci_low']:.3f} to {row['ci_high']:.3f}), recall {percent(row['recall_at_1'])} at 1% and"
        f" {percent(row['recall_at_5'])} at 5%; {rivals}, shuffled labels {np.mean(row['shuffled']['auroc']):.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", metavar="ID", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--states", metavar="DIR", type=Path, help="keep the pooled states here, for a later run")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = args.states or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        rows = list(measure(load_model(args.model), folder))
    print(json.dumps({"model": args.model, "probes": rows}, indent=1) if args.json else "\n".join(map(line, rows)))


if __name__ == "__main__":
    main()
