"""Run one pass through the transformers model, with the engine's cache in place of its own."""

import copy
from functools import partial
from importlib.util import find_spec
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AttentionInterface

from analysis.errors import InputError
from generation.engine import attention, recurrent
from generation.engine.batch import Batch
from generation.engine.cache import Cache
from generation.engine.sampler import sample
from generation.engine.shortcuts import add_shortcuts
from generation.models import LoadedModel

# Other architectures may attend in ways that the cache does not know of, and would give wrong results silently.
ARCHITECTURES = ("llama", "qwen2", "qwen3", "qwen3_moe", "qwen3_5_text", "gemma3_text")


class Output(NamedTuple):
    choices: Tensor  # float64 (2, choosers): token ids, then log-probabilities
    states: Tensor | None  # (layers, choosers, width)


def _paged_attention(module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, **options: Any) -> tuple:
    return module.attend(query, key, value, options["scaling"], options.get("sliding_window")), None


AttentionInterface.register("clinstudy", _paged_attention)


def check_architecture(model: LoadedModel) -> None:
    if model.config.model_type not in ARCHITECTURES:
        raise InputError(
            f"{model.id} is a {model.config.model_type} model. Use Llama, Qwen3, Qwen3-MoE, Qwen3.5 or Gemma-3."
        )


class Runner:
    """Works on a twin of the model that shares its weights, so that the model itself stays free for other uses."""

    def __init__(self, model: LoadedModel, fast: bool = True) -> None:
        """Without `fast`, it uses no kernels and no shortcuts."""
        self._module = _twin(model.module)
        self._module.config._attn_implementation = "clinstudy"
        self._device, self._depth = model.device, len(model.blocks)
        self.devices = {parameter.device for parameter in model.module.parameters()}
        self.uses_kernels = fast and all(device.type == "cuda" for device in self.devices) and _kernels_fit(model)
        self._attention, self._delta_rule = attention.attend, recurrent.delta_rule
        if self.uses_kernels:
            from generation.engine import kernels

            self._attention, self._delta_rule = kernels.attend, kernels.delta_rule
        for layer, block in enumerate(self._module.get_decoder().layers):
            block.register_forward_hook(partial(self._after_block, layer))
            if mixer := getattr(block, "linear_attn", None):
                recurrent.prepare(mixer)
                mixer.forward = partial(self._mix, layer, mixer)
            else:
                block.self_attn.attend = partial(self._attend, layer)
        if fast and len(self.devices) == 1:  # Otherwise the stock modules' hooks must move tensors between devices.
            add_shortcuts(self._module)

    def run(self, batch: Batch, cache: Cache) -> Output:
        self._batch, self._cache, self._states = batch, cache, list[Tensor]()
        try:
            fields = batch.on(self._device)
            inputs = {"input_ids": fields.tokens[None], "position_ids": fields.positions[None]}
            logits = self._module(**inputs, use_cache=False).logits[0].to(self._device)
            temperatures = fields.temperatures.view(torch.float64)
            tokens, logprobs = sample(logits, temperatures, fields.seeds, fields.indexes, fields.given)
            states = torch.cat(self._states) if self._states else None
            return Output(torch.stack([tokens.double(), logprobs.double()]), states)
        finally:
            del self._batch, self._cache, self._states

    def _attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        keys, values = self._cache.keys[layer], self._cache.values[layer]
        attention.store(self._batch, key, value, keys, values)
        return self._attention(self._batch, query, keys, values, scale, window)

    def _mix(self, layer: int, mixer: Any, hidden_states: Tensor, **_: Any) -> Tensor:
        recent, memories = self._cache.recent[layer], self._cache.memories[layer]
        return recurrent.mix(mixer, hidden_states[0], self._batch, recent, memories, self._delta_rule)[None]

    def _after_block(self, layer: int, _block: Any, _inputs: tuple, hidden: Tensor) -> Tensor:
        """Steer, then record. Only tokens that choose a response token go on from the last block to the logits."""
        batch, last = self._batch, layer == self._depth - 1
        if batch.steered:
            vectors, applies = self._steering(hidden.device)
            hidden = torch.where(applies[layer], hidden + vectors, hidden)
        if not (batch.traced or last):
            return hidden
        chosen = hidden if batch.all_choose else hidden.index_select(1, batch.on(hidden.device).choosers)
        if batch.traced:
            self._states.append(chosen.to(self._device))
        return chosen if last else hidden

    def _steering(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Each token's vector, and (layers, tokens, 1) flags for where it is added."""
        batch = self._batch
        if (key := ("steering", device)) not in batch.memo:
            vectors = self._cache.steering.index_select(0, batch.on(self._device).slots).to(device)
            applies = torch.arange(self._depth, device=device)[:, None] == batch.on(device).steered_layers
            batch.memo[key] = vectors, applies[..., None]
        return batch.memo[key]


def _twin(module: torch.nn.Module) -> Any:
    shared: dict[int, Any] = {id(tensor): tensor for tensor in chain(module.parameters(), module.buffers())}
    twin = copy.deepcopy(module, shared)
    for part in twin.modules():
        part._forward_hooks.clear()
        part._forward_pre_hooks.clear()
    return twin


def _kernels_fit(model: LoadedModel) -> bool:
    """The Triton kernels need head sizes that are powers of two."""
    sizes = [block.self_attn.head_dim for block in model.blocks if hasattr(block, "self_attn")]
    states = [getattr(model.config, name, 1) for name in ("linear_key_head_dim", "linear_value_head_dim")]
    powers = all(size.bit_count() == 1 for size in sizes + states)
    return powers and min(sizes, default=16) >= 16 and find_spec("triton") is not None
