"""Tiny seeded models of the real transformers classes, with random weights and a tokenizer built here."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from generation.models import load_model

ARCHITECTURES = ("llama", "qwen3", "qwen3_moe", "qwen3_5", "gemma3")
SLIDING_WINDOW = 16

CORPUS = """You are a helpful doctor. The patient has pain in the chest, the knee and the back, with fever and a cough.
What is the diagnosis, and which treatment should the physician give? A specialist in orthopaedics or haematology will
answer the question. This is an infection of the blood, an injury to a bone, or a disease of the heart, lung or skin.
The user asks and the assistant answers; the system says who they are. Take one tablet with water, and rest."""

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is not defined or enable_thinking %}<think>{% endif %}{% endif %}"
)

# Gemma's rules: it adds BOS itself, folds the system message into the first turn, and demands that roles alternate.
GEMMA = (
    "{{ bos_token }}{% set system = messages[0].role == 'system' %}"
    "{% for m in messages[1 if system else 0:] %}"
    "{% if (m.role == 'user') != loop.index0 is even %}{{ raise_exception('Roles must alternate') }}{% endif %}"
    "<start_of_turn>{{ 'user' if m.role == 'user' else 'model' }}\n"
    "{% if system and loop.first %}{{ messages[0].content }}\n\n{% endif %}{{ m.content }}<end_of_turn>\n"
    "{% endfor %}{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}"
)


def tiny_tokenizer(gemma=False, chat=True):
    """Byte-level BPE with about 400 tokens, so any text encodes and most non-ASCII characters span several tokens."""
    special = ["<pad>", "<bos>"]
    special += ["<start_of_turn>", "<end_of_turn>"] if gemma else ["<|im_start|>", "<|im_end|>"]
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator([CORPUS], trainer)
    if gemma:
        core.post_processor = processors.TemplateProcessing(single="<bos> $A", special_tokens=[("<bos>", 1)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="<pad>",
        bos_token="<bos>",
        eos_token=special[3],
        chat_template=(GEMMA if gemma else CHATML) if chat else None,
    )


def tiny_config(architecture, vocab_size, **changes):
    name, own = {
        "llama": ("LlamaConfig", {}),
        "qwen2": ("Qwen2Config", {}),
        "qwen3": ("Qwen3Config", {}),
        "qwen3_moe": ("Qwen3MoeConfig", {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}),
        "qwen3_5": (
            "Qwen3_5TextConfig",
            {
                "head_dim": 32,
                "linear_key_head_dim": 8,
                "linear_value_head_dim": 8,
                "linear_num_key_heads": 2,
                "linear_num_value_heads": 4,
            },
        ),
        "gemma3": (
            "Gemma3TextConfig",
            {
                "sliding_window": SLIDING_WINDOW,
                "query_pre_attn_scalar": 16,
                "layer_types": ["sliding_attention", "full_attention"] * (changes.get("num_hidden_layers", 4) // 2),
            },
        ),
    }[architecture]
    shared = {
        "vocab_size": vocab_size,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 4,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "max_position_embeddings": 4096,
        "initializer_range": 0.1,  # Wide enough that the context changes what is sampled.
        "tie_word_embeddings": False,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 3,
    }
    return getattr(transformers, name)(**shared | own | changes)


def save_tiny_model(folder, architecture="llama", *, seed=0, chat=True, stored_as=torch.float32, **config):
    """Write a model that `load_model(folder)` opens. Keywords change its config."""
    tokenizer = tiny_tokenizer(gemma=architecture == "gemma3", chat=chat)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        module = transformers.AutoModelForCausalLM.from_config(tiny_config(architecture, len(tokenizer), **config))
        for name, weight in module.named_parameters():
            if "norm" in name:  # Fresh norms are all alike, which would hide a mix-up between them.
                weight += 0.1 * torch.randn_like(weight)
            if name.endswith("A_log"):  # Fresh linear attention forgets at once, which would hide a lost state.
                weight -= 5
    transformers.utils.logging.disable_progress_bar()
    module.to(stored_as).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


@cache
def tiny_folder(architecture="llama", **options):
    """A saved model that lasts until the process ends. Its path serves as a model id."""
    parent = Path(tempfile.mkdtemp(prefix="clinstudy-tiny-"))
    atexit.register(shutil.rmtree, parent, ignore_errors=True)
    return save_tiny_model(parent / f"tiny-{architecture}", architecture, **options)


@cache
def tiny_model(architecture="llama", **options):
    """A LoadedModel on the CPU: 4 blocks, 32 wide. Tests share it, so leave it unchanged."""
    return load_model(tiny_folder(architecture, **options), device="cpu")
