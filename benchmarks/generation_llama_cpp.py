"""llama.cpp's server as a contender in benchmarks/generation.py. It has 16-bit weights, and records no trace."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import torch
from safetensors import safe_open

from generation.engine import Request
from generation.models import LoadedModel

LOOPBACK = "127.0.0.1"
START_SECONDS = 300
_open = build_opener(ProxyHandler({})).open


def write_gguf(model: LoadedModel, path: Path) -> None:
    """For a Llama with a byte-level tokenizer, such as SmolLM2. llama.cpp's own converter knows the others."""
    import gguf

    config, files = model.config, sorted(model.folder.glob("*.safetensors"))
    if config.model_type != "llama" or config.rope_parameters["rope_type"] != "default" or not files:
        raise ValueError("convert this model to F16 with llama.cpp's convert_hf_to_gguf.py, and give --gguf")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    for describe, value in (
        (writer.add_context_length, model.context_length),
        (writer.add_embedding_length, model.width),
        (writer.add_block_count, len(model.blocks)),
        (writer.add_feed_forward_length, config.intermediate_size),
        (writer.add_head_count, config.num_attention_heads),
        (writer.add_head_count_kv, config.num_key_value_heads),
        (writer.add_rope_dimension_count, config.head_dim),
        (writer.add_rope_freq_base, float(config.rope_parameters["rope_theta"])),
        (writer.add_layer_norm_rms_eps, config.rms_norm_eps),
        (writer.add_tokenizer_model, "gpt2"),
        (writer.add_tokenizer_pre, "smollm"),  # Prompts go in as token ids, so it splits no text.
        (writer.add_token_list, model.tokenizer.convert_ids_to_tokens(range(config.vocab_size))),
        (writer.add_token_merges, _merges(model)),
        (writer.add_eos_token_id, model.tokenizer.eos_token_id),
    ):
        describe(value)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, len(model.blocks))
    for file in files:
        with safe_open(file, "pt") as tensors:
            for name in tensors.keys():  # noqa: SIM118
                tensor = tensors.get_tensor(name)
                if name.endswith(("q_proj.weight", "k_proj.weight")):  # It rotates neighbours, not a head's halves.
                    tensor = tensor.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
                precision = torch.float16 if tensor.dim() == 2 else torch.float32
                writer.add_tensor(names.get_name(name, [".weight"]), tensor.to(precision).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _merges(model: LoadedModel) -> list[str]:
    return [" ".join(pair) for pair in json.loads(model.tokenizer.backend_tokenizer.to_str())["model"]["merges"]]


@contextmanager
def serving(
    program: str, weights: Path, requests: Sequence[Request], slots: int, flash_attention: str
) -> Iterator[Callable[[Sequence[Request]], int]]:
    """A server with as many threads as torch has. It gives a function that sends all its requests at once."""
    with socket.create_server((LOOPBACK, 0)) as unused:
        port = unused.getsockname()[1]
    longest = max(len(request.prompt) + request.max_tokens for request in requests) + 1
    options = {
        "--model": weights,
        "--host": LOOPBACK,
        "--port": port,
        "--threads": torch.get_num_threads(),
        "--threads-http": len(requests) + 2,
        "--parallel": slots,
        "--ctx-size": slots * longest,
        "--flash-attn": flash_attention,
        "--cache-ram": 0,  # No prompt comes twice, so saving finished ones would only cost it time.
    }
    command = [program, *(str(part) for option in options.items() for part in option)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            _await_health(server, f"http://{LOOPBACK}:{port}/health")
            yield partial(_complete_all, f"http://{LOOPBACK}:{port}/completion")
        finally:
            server.kill()


def _await_health(server: subprocess.Popen, url: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), _open(url, timeout=5):
            return
        time.sleep(0.1)
    raise RuntimeError(f"it did not start: {subprocess.list2cmdline(server.args)}")


def _complete_all(url: str, requests: Sequence[Request]) -> int:
    with ThreadPoolExecutor(len(requests)) as clients:
        return sum(clients.map(partial(_complete, url), requests))


def _complete(url: str, request: Request) -> int:
    body = {
        "prompt": list(request.prompt),
        "n_predict": request.max_tokens,
        "ignore_eos": True,
        "samplers": ["temperature"],
        "temperature": request.temperature,
        "response_fields": ["tokens_predicted"],
    }
    with _open(url, json.dumps(body).encode()) as reply:
        return json.load(reply)["tokens_predicted"]
