from dataclasses import replace
from functools import cache

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, normalizers

from generation.engine.spelling import Speller
from tests.tiny_models import tiny_model


@cache
def with_byte_fallback():
    """A SentencePiece-like tokenizer, as Gemma's is."""
    pieces = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "é", "▁a"]
    core = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, [("▁", "a")], byte_fallback=True))
    core.normalizer = normalizers.Replace(" ", "▁")
    core.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    return replace(tiny_model(), tokenizer=transformers.PreTrainedTokenizerFast(tokenizer_object=core))


@pytest.mark.parametrize("load", [tiny_model, with_byte_fallback])
@given(st.text(st.sampled_from("the pain aé膝🦴\ufffd\n") | st.characters(codec="utf-8", exclude_characters="▁")))
def test_offsets_equal_the_tokenizers_own_for_any_text(load, text):
    model = load()
    speller = Speller(model)
    spelled, offsets = speller.spell(model.encode_text(text, opening=False))
    assert spelled == text
    assert offsets.tolist() == speller.offsets_in(text).tolist()


@given(st.lists(st.integers(0, 405)))
def test_any_tokens_give_the_tokenizers_text_and_offsets_that_cover_it(ids):
    text, offsets = Speller(tiny_model()).spell(ids)
    assert text == tiny_model().decode(ids)
    assert {at for start, end in offsets for at in range(start, end)} == set(range(len(text)))
    assert offsets.tolist() == sorted(offsets.tolist())


def test_broken_characters_and_control_tokens():
    model = tiny_model()
    first, second, third = model.encode_text("膝")
    ids = [first, second, *model.encode_text("x"), 2, third, first, second, third, first]
    text, offsets = Speller(model).spell(ids)
    assert text == "\ufffdx\ufffd膝\ufffd"
    assert offsets.tolist() == [[0, 1], [0, 1], [1, 2], [2, 2], [2, 3], [3, 4], [3, 4], [3, 4], [4, 5]]
    assert Speller(model).so_far(ids) == text[:-1]
