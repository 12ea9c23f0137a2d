"""Try many changes to a prompt's last position, with the tokens before it computed once.

The model's own blocks do the work. A variant joins at the layer that it changes, since below that it equals the
unchanged prompt.
"""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache

from analysis.errors import InputError
from generation.models import LoadedModel
from generation.products import quick_products
from generation.states import check_layers

PREFIX_TOKENS = 4096  # in one pass, which bounds the memory that a long note takes
ATTENTION_ROWS = 256  # their mask grows with the square
RECURRENT_ROWS = 64  # each holds its own copy of one layer's state


class Swept(NamedTuple):
    states: Tensor  # (layers, width): the unchanged block outputs at the last position
    baseline: Tensor  # (answers,): probabilities, among the answers alone
    variants: Tensor  # (variants, answers)


def sweep(
    model: LoadedModel,
    prompt: Sequence[int],
    answers: Sequence[int],
    layers: Sequence[int] = (),
    vectors: Tensor | None = None,
) -> Swept:
    """Variant i adds `vectors[i]` to the output of block `layers[i]`. `answers` are token ids."""
    if not 2 <= len(prompt) <= model.context_length:
        raise InputError(f"A prompt has {len(prompt)} tokens; {model.id} reads 2 to {model.context_length}.")
    check_layers(model, sorted(set(layers)))
    return model.spare_memory.attempt(partial(_sweep, model, prompt, answers, layers, vectors))


@torch.no_grad()
def _sweep(
    model: LoadedModel, prompt: Sequence[int], answers: Sequence[int], layers: Sequence[int], vectors: Tensor | None
) -> Swept:
    ids = torch.tensor([list(prompt)], device=model.device)
    cache = DynamicCache(config=model.config)
    with quick_products(model.device):
        for piece in ids[:, :-1].split(PREFIX_TOKENS, dim=1):
            model.decoder(input_ids=piece, past_key_values=cache, use_cache=True)
    states, positions = _last_position(model, ids[:, -1:], cache)

    layer_of = torch.tensor(list(layers), dtype=torch.long)
    rows = states[0].new_empty(0, model.width)
    for layer, block in enumerate(model.blocks):
        if len(rows):
            with quick_products(model.device):
                rows = _advance(block, layer, rows.to(states[layer].device), cache, positions[layer])
        if vectors is not None:
            joining = states[layer] + vectors[layer_of == layer].to(states[layer])
            rows = torch.cat([rows.to(joining.device), joining])
    baseline, variants = (_probabilities(model, final, answers) for final in (states[-1], rows))
    if not (baseline.isfinite().all() and variants.isfinite().all()):
        raise InputError(f"{model.id} gives probabilities that are not finite, in {model.dtype}.")
    restored = layer_of.argsort(stable=True).argsort()
    return Swept(torch.cat([state.float().cpu() for state in states]), baseline[0], variants[restored])


def _last_position(model: LoadedModel, token: Tensor, cache: Any) -> tuple[list[Tensor], list[Any]]:
    """Each block's unchanged output, and the rotary embedding that the model gave it."""
    states: dict[int, Tensor] = {}
    positions: dict[int, Any] = {}

    def keep(layer: int, _block: torch.nn.Module, _inputs: tuple, options: dict, output: Tensor) -> None:
        states[layer], positions[layer] = output[0], options["position_embeddings"]

    with ExitStack() as hooks:
        for layer, block in enumerate(model.blocks):
            hooks.enter_context(block.register_forward_hook(partial(keep, layer), with_kwargs=True))
        model.decoder(input_ids=token, past_key_values=_fork(cache, range(len(model.blocks))), use_cache=True)
    return list(states.values()), list(positions.values())


def _fork(cache: Any, layers: Sequence[int]) -> Any:
    """A cache whose given layers can be written to. Attention replaces its tensors; recurrence overwrites them."""
    fork = copy.copy(cache)
    fork.layers = list(cache.layers)
    for layer in layers:
        fork.layers[layer] = (copy.deepcopy if _is_recurrent(cache, layer) else copy.copy)(cache.layers[layer])
    return fork


def _is_recurrent(cache: Any, layer: int) -> bool:
    return hasattr(cache.layers[layer], "recurrent_states")


def _advance(block: torch.nn.Module, layer: int, rows: Tensor, cache: Any, position: Any) -> Tensor:
    outputs = []
    recurrent = _is_recurrent(cache, layer)
    for part in rows.split(RECURRENT_ROWS if recurrent else ATTENTION_ROWS):
        fork = _fork(cache, [layer])
        run = partial(block, position_embeddings=position, past_key_values=fork)
        if recurrent:  # The variants form a batch.
            fork.layers[layer].reorder_cache(torch.zeros(len(part), dtype=torch.long))
            outputs.append(run(part[:, None])[:, 0])
        else:  # They form one sequence, all at one position, in which each sees the prefix and itself.
            seen = cache.layers[layer].keys.shape[-2]  # a sliding layer holds only what the next token may see
            hidden = part.new_full((len(part), len(part)), -torch.inf).fill_diagonal_(0)
            mask = torch.cat([part.new_zeros(len(part), seen), hidden], dim=1)
            outputs.append(run(part[None], attention_mask=mask[None, None])[0])
    return torch.cat(outputs)


def _probabilities(model: LoadedModel, states: Tensor, answers: Sequence[int]) -> Tensor:
    head = model.module.get_output_embeddings().weight[list(answers)].float()
    logits = model.decoder.norm(states).to(head) @ head.T
    if cap := getattr(model.config, "final_logit_softcapping", None):
        logits = cap * torch.tanh(logits / cap)
    return logits.softmax(-1).cpu()
