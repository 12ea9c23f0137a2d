"""Sparse autoencoders, through SAELens: published ones, saved ones, and TopK ones trained here.

SAELens takes seconds to import, so it is imported only where a dictionary is needed.
"""

import json
import math
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub.constants import HF_HUB_CACHE
from huggingface_hub.file_download import repo_folder_name
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from analysis.errors import InputError
from generation.checkpoints import first_line
from generation.files import replacing

BLOCK_OUTPUT = re.compile(r"blocks\.(\d+)\.hook_resid_(post|pre)|(?:\w+\.)*layers\.(\d+)(?:\.output)?")
STATED_WIDTH = re.compile(r"(?:-w|width_)(\d+)([km])")  # as in the names of Qwen-Scope and Gemma Scope
EPOCHS = 3
MIN_STEPS = 200
TOKENS_PER_FEATURE = 48


@dataclass(frozen=True, eq=False)
class Dictionary:
    sae: Any

    @property
    def width(self) -> int:
        return self.sae.cfg.d_sae

    @property
    def decoder(self) -> Tensor:
        """Each feature's vector in the model's coordinates, (features, model width). It carries no bias."""
        vectors = self.sae.W_dec
        if getattr(self.sae.cfg, "rescale_acts_by_decoder_norm", False):
            return torch.nn.functional.normalize(vectors, dim=-1)
        return vectors

    @torch.no_grad()
    def encode(self, states: Tensor) -> Tensor:
        return self.sae.encode(states.to(self.sae.W_dec.device))

    def save(self, path: Path) -> None:
        weights = {name: tensor.contiguous() for name, tensor in self.sae.state_dict().items()}
        self.sae.process_state_dict_for_saving(weights)
        config = json.dumps(self.sae.cfg.to_dict() | {"device": "cpu"}, sort_keys=True)
        with replacing(path) as partial_path:
            save_file(weights, partial_path, {"sae_lens": config})

    @classmethod
    def load(cls, path: Path, device: torch.device | str = "cpu") -> "Dictionary":
        """Opens what `save` wrote. This needs no network, which SAELens's Gemma loader does even with a cache."""
        with safe_open(path, "pt") as file:
            config = json.loads(file.metadata()["sae_lens"]) | {"device": str(device)}
        return _from_folder(path, str(device), converter=lambda *_, **__: (config, load_file(path, str(device))))


def _from_folder(path: Path, device: str, **options: Any) -> Dictionary:
    from sae_lens import SAE

    return Dictionary(SAE.load_from_disk(path, device=device, dtype="float32", **options).requires_grad_(False))


def _from_release(release: str, name: str, device: str) -> Dictionary:
    from sae_lens import SAE

    return Dictionary(SAE.from_pretrained(release, name, device=device).requires_grad_(False))


class Published(NamedTuple):
    """A dictionary that exists already. It is loaded only when needed, because one may take gigabytes."""

    name: str
    loader: Callable[[str], Dictionary]
    width: int  # 0 if it is not known before loading
    folder: Path | None = None
    repository: str = ""  # on Hugging Face

    def load(self, device: torch.device | str) -> Dictionary:
        try:
            return self.loader(str(device))
        except Exception as error:  # SAELens passes on the errors of its HTTP client and of each file format.
            raise InputError(f"Cannot load the dictionary {self.name}: {first_line(error)}") from error

    def open(self, layer: int, model_width: int, device: torch.device | str) -> Dictionary:
        dictionary = self.load(device)
        config = dictionary.sae.cfg
        if config.d_in != model_width:
            raise InputError(f"The dictionary {self.name} reads {config.d_in} numbers; this model has {model_width}.")
        if (actual := hooked_layer(config.metadata.hook_name, self.name)) != layer:
            raise InputError(f"The dictionary {self.name} was trained on layer {actual}, not on layer {layer}.")
        return dictionary


def hooked_layer(hook: str | None, name: str) -> int:
    """The block whose output a dictionary reads."""
    match = BLOCK_OUTPUT.fullmatch(hook or "")
    layer = int(match[1] or match[3]) - (match[2] == "pre") if match else -1
    if layer < 0:
        raise InputError(f"The dictionary {name} reads {hook}. Use one of a block's output (hook_resid_post).")
    return layer


def find_published(name: str, depth: int) -> dict[int, Published]:
    """By layer, the dictionaries in a SAELens folder or its subfolders, or those that RELEASE:ID names."""
    folder = Path(name).expanduser()
    found = _in_folder(folder) if folder.is_dir() else _in_release(name, depth)
    if not found:
        raise InputError(f"There is no SAELens dictionary at {name}. Give a folder with a cfg.json, or RELEASE:ID.")
    if max(found) >= depth:
        raise InputError(f"{name} has a dictionary for layer {max(found)}; this model has layers 0 to {depth - 1}.")
    return dict(sorted(found.items()))


def _in_folder(folder: Path) -> dict[int, Published]:
    found: dict[int, Published] = {}
    for file in sorted([*folder.glob("cfg.json"), *folder.glob("*/cfg.json")]):
        try:
            config = json.loads(file.read_bytes())
            hook = config.get("metadata", config).get("hook_name")
        except (ValueError, AttributeError) as error:
            raise InputError(f"{file} is not a SAELens configuration: {first_line(error)}") from error
        layer = hooked_layer(hook, str(file.parent))
        if layer in found:
            raise InputError(f"{found[layer].folder} and {file.parent} both read layer {layer}. Keep one.")
        loader = partial(_from_folder, file.parent)
        found[layer] = Published(file.parent.resolve().name, loader, config.get("d_sae", 0), folder=file.parent)
    return found


def _in_release(name: str, depth: int) -> dict[int, Published]:
    from sae_lens.loading.pretrained_saes_directory import get_pretrained_saes_directory

    release, _, pattern = name.partition(":")
    listed = get_pretrained_saes_directory().get(release)
    if not pattern or not (listed or "/" in release):  # SAELens also takes any Hugging Face repository as a release.
        return {}

    def published(member: str) -> Published:
        stated = STATED_WIDTH.search(f"{release}:{member}")
        width = int(stated[1]) * {"k": 2**10, "m": 2**20}[stated[2]] if stated else 0
        loader = partial(_from_release, release, member)
        return Published(f"{release}:{member}", loader, width, repository=listed.repo_id if listed else release)

    if "{layer}" not in pattern:
        single = published(pattern)
        return {hooked_layer(single.load("cpu").sae.cfg.metadata.hook_name, name): single}
    members = {layer: pattern.replace("{layer}", str(layer)) for layer in range(depth)}
    return {layer: published(member) for layer, member in members.items() if not listed or member in listed.saes_map}


def dictionary_bytes(width: int, model_width: int) -> int:
    """An encoder and a decoder, in float32."""
    return 2 * width * model_width * 4


def download_bytes(published: Sequence[Published], model_width: int) -> int:
    """Less what the Hugging Face cache holds of their repositories."""
    remote = [each for each in published if each.repository]
    folders = {Path(HF_HUB_CACHE, repo_folder_name(repo_id=each.repository, repo_type="model")) for each in remote}
    cached = sum(file.stat().st_size for folder in folders for file in folder.glob("blobs/*"))
    return max(0, sum(dictionary_bytes(each.width, model_width) for each in remote) - cached)


def training_bytes(width: int, model_width: int) -> int:
    """The weights, their gradients and Adam's two moments; and four arrays the size of a batch's codes."""
    return 4 * dictionary_bytes(width, model_width) + 4 * _batch_size(width) * width * 4


def _batch_size(width: int) -> int:
    return min(max(width // 4, 64), 4096)


def default_width(tokens: int, model_width: int) -> int:
    """A power of two that grows with the corpus: a feature that sees too few tokens overfits them."""
    return 2 ** round(math.log2(min(max(tokens / TOKENS_PER_FEATURE, 256), 16 * model_width)))


def train_dictionary(
    states: Tensor,
    layer: int,
    *,
    width: int | None,
    k: int | None,
    seed: int,
    device: torch.device | str,
    progress: Callable[[int, int], None],
) -> Dictionary:
    """Trains a TopK dictionary on token states, (tokens, model width)."""
    from sae_lens import TopKTrainingSAE, TopKTrainingSAEConfig
    from sae_lens.config import SAETrainerConfig
    from sae_lens.training.sae_trainer import SAETrainer

    tokens, model_width = states.shape
    width = width or default_width(tokens, model_width)
    k = min(k or max(min(16, model_width // 8), min(width // 128, 100)), width)
    batch = _batch_size(width)
    steps = max(EPOCHS * tokens // batch, MIN_STEPS)
    rate = 2e-3 * min(1.0, math.sqrt(2048 / width))
    generator = torch.Generator().manual_seed(seed)

    def draw(size: int) -> Tensor:
        return states[torch.randint(tokens, (size,), generator=generator)].to(device, torch.float32)

    # Centred and scaled states make one learning rate serve every model and layer.
    sample = draw(8192)
    mean, scale = sample.mean(0), sample.var(0).mean().sqrt().clamp(min=1e-12)
    config = TopKTrainingSAEConfig(d_in=model_width, d_sae=width, k=k)
    config.metadata.hook_name = f"blocks.{layer}.hook_resid_post"
    # fit() would draw its own progress bar, so the trainer is stepped from here.
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        sae = TopKTrainingSAE(config).to(device)
        plan = SAETrainerConfig(steps * batch, batch, rate, rate / 10, lr_decay_steps=steps // 5, device=str(device))
        trainer = SAETrainer(plan, sae, iter(()))
        for step in range(1, steps + 1):
            trainer.step((draw(batch) - mean) / scale)
            trainer.n_training_steps = step
            if step % 25 == 0 or step == steps:
                progress(step, steps)
    identity = torch.eye(model_width, device=device)
    sae.fold_activation_whitening(mean, identity / scale, identity * scale)
    with tempfile.TemporaryDirectory() as folder:
        sae.save_inference_model(folder)
        return _from_folder(Path(folder), str(device))
