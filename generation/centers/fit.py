"""The steps of a fit, each done on demand and cached on disk. `fit_centers` and the concept lab both use them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from generation.centers import auc
from generation.centers.activations import Activations
from generation.centers.corpus import Corpus
from generation.centers.settings import TRAIN, FitSettings
from generation.dictionaries import Dictionary, find_published, train_dictionary
from generation.files import file_hash, replacing, value_hash
from generation.models import LoadedModel
from generation.progress import Progress, silent
from generation.states import check_layers

TOP_FEATURES = 10
TRAINING_BYTES = 4e9


@dataclass(frozen=True)
class Decoded:
    """What one layer's dictionary makes of the selection half."""

    notes: np.ndarray  # (notes, model width): W_dec z. Being linear, its mean differences are the SAE directions.
    features: np.ndarray  # (labels, TOP_FEATURES), best first
    in_sample: np.ndarray  # (labels,): the best feature's AUC
    cross_validated: np.ndarray  # (1,): the same, macro, with the feature chosen on other folds


def local_dictionaries(settings: FitSettings) -> list[str]:
    """The hashes of dictionaries given as a folder, which may change under the same name."""
    folder = Path(settings.dictionary or TRAIN).expanduser()
    if settings.dictionary in (None, TRAIN) or not folder.is_dir():
        return []
    return [file_hash(file) for file in sorted([*folder.glob("*.safetensors"), *folder.glob("*/*.safetensors")])]


class Fit:
    def __init__(
        self,
        model: LoadedModel,
        corpus: Corpus,
        settings: FitSettings,
        cache: Path,
        progress: Progress = silent,
        halves: tuple[Activations, Activations] | None = None,
    ) -> None:
        self.model, self.corpus, self.cache, self.progress = model, corpus, cache, progress
        self.settings = settings = settings.resolved(model.id, gpu=model.device.type != "cpu")
        self.pooling = str(settings.pooling)
        self.depth, self.count = len(model.blocks), len(corpus.labels)
        self.steering_layer = 2 * self.depth // 3 if settings.steering_layer is None else settings.steering_layer
        check_layers(model, [self.steering_layer])
        self.published = {} if settings.dictionary == TRAIN else find_published(str(settings.dictionary), self.depth)
        model.spare_memory.reclaim()
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)  # notes can be recovered from their token states
        self.selection, self.evaluation = halves or (
            self.activations([note.text for note in corpus.selection], "the selection half"),
            self.activations([note.text for note in corpus.evaluation], "the evaluation half"),
        )
        self.selection_classes = corpus.classes(corpus.selection)
        self.evaluation_classes = corpus.classes(corpus.evaluation)
        recipe = (settings.dictionary, local_dictionaries(settings), settings.width, settings.k, settings.seed)
        self.key = value_hash(self.selection.key, self.selection_classes.tolist(), self.pooling, recipe)[:24]

    def restricted(self, labels: tuple[str, ...], selection: Sequence[int], evaluation: Sequence[int]) -> "Fit":
        """A fit of its own on some notes of each half, which the model need not read again."""
        whole = self.corpus
        corpus = Corpus(labels, [whole.selection[n] for n in selection], [whole.evaluation[n] for n in evaluation])
        halves = self.selection.subset(selection), self.evaluation.subset(evaluation)
        return Fit(self.model, corpus, self.settings, self.cache, self.progress, halves)

    def activations(self, texts: Sequence[str], name: str) -> Activations:
        return Activations(
            self.model,
            texts,
            self.cache,
            max_tokens=self.settings.max_tokens or self.model.context_length,
            budget=self.settings.cache_gb * 1e9,
            name=name,
            progress=self.progress,
        )

    def dictionary(self, layer: int) -> Dictionary:
        """The published one, or else one trained here. None is kept in memory."""
        if layer in self.published:
            return self.published[layer].open(layer, self.model.width, self.model.device)
        return self.trained(layer)

    def trained(self, layer: int, attempt: int = 0) -> Dictionary:
        """A dictionary trained on the selection half alone. Another `attempt` starts from other weights."""
        path = self.cache / f"fit-{self.key}" / f"dictionary-{layer}-{attempt}.safetensors"
        if not path.exists():
            seed = self.settings.seed + attempt
            train_dictionary(
                self.selection.sample(layer, TRAINING_BYTES, seed),
                layer,
                width=self.settings.width,
                k=self.settings.k,
                seed=seed,
                device=self.model.device,
                progress=partial(self.progress, f"Training {'another' if attempt else 'a'} dictionary, layer {layer}"),
            ).save(path)
        return Dictionary.load(path, self.model.device)

    def decoded(self, layer: int, upcoming: Iterable[int] = ()) -> Decoded | None:
        """None where the dictionary's codes are not finite, as the source paper saw in Gemma's last layers.

        If the notes have to be read again, the same pass serves the deeper of the `upcoming` layers.
        """
        path = self.cache / f"fit-{self.key}" / f"decoded-{layer}.safetensors"
        if not path.exists():
            if self.pooling == "codes" or layer not in self.published:
                self.selection.read([layer], also=[later for later in upcoming if later > layer])
            decoded = self.decode(layer, self.dictionary(layer), self.pooling)
            with replacing(path) as partial_path:
                save_file(asdict(decoded) if decoded else {}, partial_path)
        return Decoded(**arrays) if (arrays := load_file(path)) else None

    def decode(self, layer: int, dictionary: Dictionary, pooling: str) -> Decoded | None:
        codes, classes = self.selection.codes(layer, dictionary, pooling), self.selection_classes
        decoder = dictionary.decoder
        notes = torch.cat([(part.to(decoder) @ decoder).cpu() for part in torch.from_numpy(codes).split(512)])
        if not notes.isfinite().all():
            return None
        features = np.ascontiguousarray(auc.top_features(codes, classes, self.count, TOP_FEATURES))
        return Decoded(
            notes=notes.numpy(),
            features=features,
            in_sample=auc.class_aucs(codes[:, features[:, 0]], classes),
            cross_validated=np.array([auc.cross_validated(auc.read_feature, codes, classes, self.count)]),
        )

    def raw_directions(self, layer: int) -> np.ndarray:
        return auc.mean_differences(self.selection.means(layer), self.selection_classes, self.count)

    def sae_directions(self, decoded: Decoded) -> np.ndarray:
        return auc.mean_differences(decoded.notes, self.selection_classes, self.count)

    @cached_property
    def layer_scores(self) -> dict[int, float]:
        """Each candidate for the peak layer, with its macro AUC cross-validated inside the selection half."""
        scores = {}
        # The peak is not known yet, and it tends to lie deep. A right guess saves a second pass over the notes.
        guesses = [*self.published] or [self.steering_layer, *reversed(range(self.depth))]
        self.selection.read(also=guesses if self.pooling == "codes" or not self.published else [])
        candidates = list(self.published or range(self.depth))
        for done, layer in enumerate(candidates, 1):
            if not self.published:
                means = self.selection.means(layer)
                scores[layer] = auc.cross_validated(auc.read_direction, means, self.selection_classes, self.count)
            elif decoded := self.decoded(layer, candidates):
                scores[layer] = float(decoded.cross_validated[0])
            self.progress("Comparing layers", done, len(candidates))
        return scores

    @property
    def peak_layer(self) -> int:
        return max(self.layer_scores, key=self.layer_scores.__getitem__, default=self.steering_layer)

    def held_out(self, layer: int, decoded: Decoded | None) -> dict[str, np.ndarray]:
        """Each reader's AUC for each label, on the evaluation half."""
        scores = self.evaluation_scores(layer, decoded)
        return {reader: auc.class_aucs(values, self.evaluation_classes) for reader, values in scores.items()}

    def evaluation_scores(self, layer: int, decoded: Decoded | None) -> dict[str, np.ndarray]:
        """By reader, (notes, labels)."""
        train, test = self.selection.means(layer), self.evaluation.means(layer)
        scores = {}
        if decoded:
            codes = self.evaluation.codes(layer, self.dictionary(layer), self.pooling)
            scores["best_feature"] = np.nan_to_num(codes[:, decoded.features[:, 0]])
            scores["sae_direction"] = test @ self.sae_directions(decoded).T
        scores["raw_direction"] = auc.read_direction(train, self.selection_classes, test, self.count)
        scores["probe"] = auc.read_probe(train, self.selection_classes, test, self.count)
        return scores
