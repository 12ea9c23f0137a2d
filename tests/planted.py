"""A real Llama whose weights are set so that it has a known concept for each of ten labels, and notes for it.

A label's name is one token, which carries a marker. Block 0 averages the markers seen so far into the concept
dimensions. Blocks 1 and 2 do nothing. Block 3 turns each concept into the label's letter and name, on a scale so large
that a vector added along an unembedding row is lost in it.
"""

import json
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import torch
import transformers

from tests.tiny_models import tiny_config, tiny_tokenizer

LABELS = ("alba", "brio", "cedo", "dusk", "echo", "fern", "gale", "halo", "iris", "jade")
WIDTH = 64
CONSTANT, MARKERS, CONCEPTS, OUTPUTS, NOISE = 0, slice(1, 11), slice(11, 21), slice(21, 31), slice(31, WIDTH)
FILLERS = {"clinic": "the patient has pain and fever", "leaflet": "take one tablet with water or rest"}


def planted_directions():
    """Each label against the rest, in the marker and the concept dimensions alike."""
    directions = np.zeros((len(LABELS), WIDTH))
    directions[:, MARKERS] = directions[:, CONCEPTS] = np.eye(len(LABELS)) - 1 / len(LABELS)
    return directions


@torch.no_grad()
def save_planted_model(folder):
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens([f" {label}" for label in LABELS])
    names = tokenizer.convert_tokens_to_ids([f" {label}" for label in LABELS])
    letters = tokenizer.convert_tokens_to_ids(list(ascii_uppercase[: len(LABELS)]))
    config = tiny_config("llama", len(tokenizer), hidden_size=WIDTH, num_attention_heads=1, num_key_value_heads=1)
    module = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in module.named_parameters():
        weight.fill_(1.0 if "norm" in name else 0.0)
    same, embedding, blocks = torch.eye(len(LABELS)), module.model.embed_tokens.weight, module.model.layers

    embedding[:, CONSTANT] = 8
    embedding[:, NOISE] = 0.2 * torch.randn(embedding[:, NOISE].shape, generator=torch.Generator().manual_seed(0))
    embedding[names, MARKERS] = 3 * same
    blocks[0].self_attn.v_proj.weight[: len(LABELS), MARKERS] = same
    blocks[0].self_attn.o_proj.weight[CONCEPTS, : len(LABELS)] = 4 * same
    last = blocks[3].mlp
    last.gate_proj.weight[:, CONSTANT] = last.up_proj.weight[len(LABELS), CONSTANT] = 1
    last.up_proj.weight[: len(LABELS), CONCEPTS] = same
    last.down_proj.weight[OUTPUTS, : len(LABELS)] = 1e6 * same
    last.down_proj.weight[CONSTANT, len(LABELS)] = 1e6
    head = module.lm_head.weight
    head[letters, OUTPUTS] = head[names, OUTPUTS] = 3 * same
    head[names, CONSTANT] = 2  # it writes names, and nothing else
    head[letters, CONSTANT] = 2 * len(LABELS) / (len(head) - len(LABELS))  # the mean, which centring then removes

    transformers.utils.logging.disable_progress_bar()
    module.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


def write_planted_notes(path, per_label=32):
    """Each note names its label two to four times, and one other label up to three times."""
    generator, rows = np.random.default_rng(0), []
    for number in range(per_label * len(LABELS)):
        label, source = LABELS[number % len(LABELS)], list(FILLERS)[number // len(LABELS) % 2]
        other = generator.choice([name for name in LABELS if name != label])
        words = [label] * generator.integers(2, 5) + [other] * generator.integers(0, 4)
        words += list(generator.choice(FILLERS[source].split(), 14))
        rows.append({"text": "Note: " + " ".join(generator.permutation(words)), "label": label, "source": source})
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
