"""Load a transformers model with its tokenizer, and say how text reaches it."""

import logging
import math
import os
import platform
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from jinja2 import TemplateError
from safetensors import SafetensorError, safe_open
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging as transformers_logging

from analysis.errors import InputError
from generation import packing
from generation.checkpoints import checkpoint_folder, fingerprint, first_line
from generation.memory import SpareMemory, free_memory
from generation.sizes import size_text

log = logging.getLogger(__name__)

Message = Mapping[str, str]

ZERO_WIDTH_SPACE = "\u200b"
USER_TURN = "\nUser:"  # opens a user's turn in a base model's transcript


class StoredTensor(NamedTuple):
    name: str
    size: int  # how many numbers
    precision: str  # as safetensors names it


@dataclass(frozen=True, eq=False)
class LoadedModel:
    id: str
    module: Any  # the transformers causal language model; on a CPU, its linear layers may be packed
    tokenizer: Any
    folder: Path

    @property
    def config(self) -> Any:
        return self.module.config.get_text_config()

    @property
    def decoder(self) -> Any:
        return self.module.get_decoder()

    @property
    def blocks(self) -> torch.nn.ModuleList:
        return self.decoder.layers

    @property
    def width(self) -> int:
        return self.config.hidden_size

    @property
    def context_length(self) -> int:
        return self.config.max_position_embeddings

    @property
    def device(self) -> torch.device:
        """Where token ids go in. The blocks of a model spread over several GPUs may lie elsewhere."""
        return self.module.get_input_embeddings().weight.device

    @property
    def dtype(self) -> torch.dtype:
        return self.module.dtype

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @cached_property
    def device_name(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return f"{self.device.type.upper()} ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"

    @cached_property
    def spare_memory(self) -> SpareMemory:
        return SpareMemory()

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.folder)

    @cached_property
    def eos_ids(self) -> frozenset[int]:
        declared = self.module.generation_config.eos_token_id
        ids = [*(declared if isinstance(declared, list) else [declared]), self.tokenizer.eos_token_id]
        return frozenset(token for token in ids if token is not None)

    @cached_property
    def is_chat(self) -> bool:
        """Qwen's base models ship a chat template too, but they were not trained on it, and never end its turns."""
        named_base = re.search(r"[-_]base$", Path(self.id).name, re.IGNORECASE)
        return bool(self.tokenizer.chat_template) and not named_base and self._stops_at_end_of_turn()

    def _stops_at_end_of_turn(self) -> bool:
        """False if the template closes an answer with control tokens, and none is one that the model stops at."""
        turns = [{"role": "user", "content": "A question."}, {"role": "assistant", "content": "The answer."}]
        try:
            closing = self.tokenizer.apply_chat_template(turns, tokenize=False).rpartition("The answer.")[2]
        except TemplateError:  # `render` reports it.
            return True
        control_ids = {token for text in self._control_tokens.findall(closing) for token in self.encode(text)}
        return not control_ids or not control_ids.isdisjoint(self.eos_ids)

    def render(self, messages: Sequence[Message], *, template: bool = True) -> str:
        """The prompt that asks for the next assistant turn, with reasoning off.

        A base model, or `template=False`, gets a plain transcript.
        """
        turns = self._alternating(messages)
        if not turns:
            raise InputError("A conversation needs at least one message.")
        if not (template and self.is_chat):
            return self._opening + _transcript(turns)
        try:
            return self.tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except TemplateError as error:
            raise InputError(
                f"The chat template of {self.id} refuses this conversation: {first_line(error)}"
            ) from error

    def encode(self, prompt: str) -> list[int]:
        """Token ids of a rendered prompt, which already holds every special token that it needs."""
        return self.tokenizer(prompt, add_special_tokens=False, verbose=False)["input_ids"]

    def encode_text(self, text: str, *, opening: bool = True) -> list[int]:
        """Token ids of plain text such as a note, after the model's start token if it has one and `opening` is set."""
        ids = self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]
        return self.encode(self._opening) + ids if opening else ids

    def decode(self, token_ids: Sequence[int]) -> str:
        return self.tokenizer.backend_tokenizer.decode(list(token_ids), skip_special_tokens=True)

    @cached_property
    def _opening(self) -> str:
        starts_with_bos = self.tokenizer("a")["input_ids"][:1] == [self.tokenizer.bos_token_id]
        return self.tokenizer.bos_token if starts_with_bos else ""

    @cached_property
    def _control_tokens(self) -> re.Pattern[str]:
        special = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        return re.compile("|".join(map(re.escape, special)) or "(?!)")

    def _alternating(self, messages: Sequence[Message]) -> list[dict[str, str]]:
        """One system message first, then turns that alternate from the user's, as Gemma's template demands."""
        turns: list[dict[str, str]] = []
        for message in sorted(messages, key=lambda message: message["role"] != "system"):
            # A control token spelled out in a message must stay text, or it would end the turn.
            content = self._control_tokens.sub(lambda m: m[0][0] + ZERO_WIDTH_SPACE + m[0][1:], message["content"])
            if turns and turns[-1]["role"] == message["role"]:
                turns[-1]["content"] += "\n\n" + content
                continue
            if message["role"] == "assistant" and all(turn["role"] == "system" for turn in turns):
                turns.append({"role": "user", "content": ""})
            turns.append({"role": message["role"], "content": content})
        return turns


def _transcript(turns: Sequence[Message]) -> str:
    lines = [t["content"] if t["role"] == "system" else f"{t['role'].capitalize()}: {t['content']}" for t in turns]
    return "\n\n".join([*lines, "Assistant:"])


def load_model(
    id_or_folder: str | Path, *, device: str | torch.device | None = None, dtype: torch.dtype | None = None
) -> LoadedModel:
    """On a CPU the model computes in float32, and keeps 16-bit weights packed unless a `dtype` is given.

    With CUDA it loads in bfloat16 on one GPU, or over all of them if one is too small.
    """
    if not device:
        _check_driver()
    folder = checkpoint_folder(id_or_folder)
    placement = str(device) if device else _placement(folder)
    tensors = _stored_tensors(folder)
    packed_from = _packable_dtype(tensors) if placement == "cpu" and not dtype else None
    dtype = dtype or (torch.float32 if placement == "cpu" else torch.bfloat16)
    packed = sum(tensor.size for tensor in tensors if packed_from and packing.packs_on_loading(tensor.name))
    unpacked = sum(tensor.size for tensor in tensors) - packed
    _check_memory(str(id_or_folder), packed * torch.float16.itemsize + unpacked * dtype.itemsize, placement)
    transformers_logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder)
        module, loading = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=packed_from or dtype,
            device_map=placement,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except Exception as error:  # A damaged folder raises whatever its reader does, from a dozen libraries.
        raise InputError(f"Cannot load the model {id_or_folder}: {first_line(error)}") from error
    if loading["missing_keys"]:
        raise InputError(f"The model {id_or_folder} has no weights for {min(loading['missing_keys'])}.")
    if not hasattr(module.get_decoder(), "layers"):
        raise InputError(
            f"{id_or_folder} is a {module.config.model_type} model. Use Llama, Qwen3, Qwen3-MoE, Qwen3.5 or Gemma-3."
        )
    if placement == "auto" and any(parameter.device.type != "cuda" for parameter in module.parameters()):
        raise InputError(f"The model {id_or_folder} does not fit in the free memory of this host's GPUs.")
    if packed_from:
        packing.pack_model(module)
    return LoadedModel(str(id_or_folder), module.eval().requires_grad_(False), tokenizer, folder)


def _check_driver() -> None:
    """torch only warns of a GPU that it cannot use, and a large model would then run on the CPU for weeks."""
    if torch.cuda.is_available() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return
    if torch.cuda.device_count():  # This asks the driver's management library, which answers whatever its age.
        raise InputError(
            f"This host has a GPU that torch cannot use. This torch is built for CUDA {torch.version.cuda}: update "
            "the NVIDIA driver, or install a torch built for the CUDA version that `nvidia-smi` shows. To use the CPU, "
            "set CUDA_VISIBLE_DEVICES to an empty value."
        )
    if shutil.which("nvidia-smi"):
        log.warning("This host has an NVIDIA driver, but torch finds no GPU and uses the CPU. Run `clinstudy doctor`.")


def _stored_tensors(folder: Path) -> list[StoredTensor]:
    tensors = []
    for file in folder.glob("*.safetensors"):
        try:
            with safe_open(file, "pt") as weights:
                for name in list(weights.keys()):
                    header = weights.get_slice(name)
                    tensors.append(StoredTensor(name, math.prod(header.get_shape()), header.get_dtype()))
        except SafetensorError as error:
            raise InputError(f"Cannot load the model {folder}: {first_line(error)}") from error
    return tensors


def _packable_dtype(tensors: list[StoredTensor]) -> torch.dtype | None:
    """The one 16-bit precision of a whole checkpoint, if it has one and this CPU can multiply in it."""
    precisions = {tensor.precision for tensor in tensors}
    return packing.SIXTEEN_BITS.get(precisions.pop()) if len(precisions) == 1 and packing.can_pack() else None


def _check_memory(model_id: str, needed: int, placement: str) -> None:
    devices = [f"cuda:{number}" for number in range(torch.cuda.device_count())] if placement == "auto" else [placement]
    free = sum(free_memory(torch.device(device)) for device in devices)
    amount = f"{size_text(needed)} of {'memory' if placement == 'cpu' else 'GPU memory'}"
    if needed > free:
        raise InputError(f"The weights of {model_id} need {amount}, and {size_text(free)} is free.")
    log.info("The weights of %s take %s.", model_id, amount)


def _placement(folder: Path) -> str:
    if not torch.cuda.is_available():
        return "cpu"
    weights = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    fits = weights < 0.8 * free_memory(torch.device("cuda"))  # The rest is for the cache.
    return "cuda" if fits else "auto"
