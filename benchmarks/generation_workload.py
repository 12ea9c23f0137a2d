"""The models, prompts and instruments of benchmarks/generation.py."""

import gzip
import json
from pathlib import Path

import numpy as np
import torch
import transformers

from generation.engine import Probe, Recorder, Request
from generation.models import LoadedModel, load_model

ROLES = (None, "You are an orthopaedic surgeon.", "You are a haematologist.")
LABELS = tuple(f"chapter {number}" for number in range(17))
FIRINGS = 32
SPREAD = 0.6  # of the logarithm of response lengths

SIZES = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
SIZES += ("num_key_value_heads", "head_dim", "linear_num_key_heads", "linear_num_value_heads")
RANDOM_MODELS = {
    "random:qwen3.5-small": ("Qwen3_5TextConfig", (49152, 512, 1792, 12, 4, 1, 256, 8, 8)),
    "random:qwen3.5-27b": ("Qwen3_5TextConfig", (248320, 5120, 17408, 64, 24, 4, 256, 16, 48)),
    "random:qwen3-8b": ("Qwen3Config", (151936, 4096, 12288, 36, 32, 8, 128)),
    "random:smollm2-135m": ("LlamaConfig", (49152, 576, 1536, 30, 9, 3, 64)),
    "random:smollm2-360m": ("LlamaConfig", (49152, 960, 2560, 32, 15, 5, 64)),
}


def open_model(name: str, tokenizer: str, seed: int, dtype: torch.dtype | None = None) -> LoadedModel:
    """Random weights take as long as trained ones. They are rounded to bfloat16, as published checkpoints are."""
    if name not in RANDOM_MODELS:
        return load_model(name, dtype=dtype)
    kind, sizes = RANDOM_MODELS[name]
    config = getattr(transformers, kind)(**dict(zip(SIZES, sizes, strict=False)), max_position_embeddings=8192)
    torch.manual_seed(seed)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        module = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    module = (module if torch.cuda.is_available() else module.float()).eval().requires_grad_(False)
    return LoadedModel(name, module, transformers.AutoTokenizer.from_pretrained(tokenizer), Path())


def make_requests(
    model: LoadedModel, cases: Path, count: int, mean_tokens: int, longest_prompt: int, seed: int
) -> list[Request]:
    """As in a study: each case under three roles. Lengths are fixed beforehand, so every contender does equal work."""
    random = np.random.default_rng(seed)
    with (gzip.open if cases.suffix == ".gz" else open)(cases, "rb") as lines:
        conversations = [json.loads(line)["prompt"] for line in lines]
    prompts: list[list[int]] = []
    for index in random.permutation(len(conversations)):
        roles = [[{"role": "system", "content": role}] if role else [] for role in ROLES]
        rendered = [model.encode(model.render(role + conversations[index])) for role in roles]
        if max(map(len, rendered)) <= longest_prompt:
            prompts += rendered
        if len(prompts) >= count:
            break
    else:
        raise SystemExit(f"{cases} gives only {len(prompts)} prompts of at most {longest_prompt} tokens.")
    lengths = random.lognormal(0, SPREAD, count)
    lengths = np.maximum(1, np.rint(lengths * mean_tokens / lengths.mean())).astype(int).tolist()
    return [
        Request(key, prompts[key], f"{seed} {key // len(ROLES)}", lengths[key], ignore_eos=True) for key in range(count)
    ]


class TopK:
    """Encodes as a SAELens TopK dictionary does."""

    def __init__(self, model: LoadedModel, width: int) -> None:
        self.weights = torch.randn(model.width, width, device=model.device)
        self.bias = torch.randn(width, device=model.device)

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        scores = states @ self.weights + self.bias
        values, features = scores.topk(FIRINGS, sorted=False)
        return torch.zeros_like(scores).scatter_(-1, features, values.relu())


def make_recorders(model: LoadedModel, dictionary_width: int) -> tuple[Recorder, Recorder]:
    """Full traces, which are 17 projections at every layer and two dictionaries; and the same with ten probes."""
    depth = len(model.blocks)
    directions = torch.randn(depth, len(LABELS), model.width)
    encoders = {layer: TopK(model, dictionary_width) for layer in (depth * 2 // 3, depth * 5 // 6)}
    probes = [Probe(f"probe {number}", depth * number // 10, torch.randn(model.width)) for number in range(10)]
    return Recorder(directions, LABELS, 0, encoders), Recorder(directions, LABELS, 0, encoders, probes)
