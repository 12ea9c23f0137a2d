import pytest
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st

from analysis.canonical import canonical

TEXT = st.text(st.characters(max_codepoint=127)) | st.text(st.characters(exclude_categories=["Cs"]))
NUMBERS = st.integers(1 - 2**53, 2**53 - 1) | st.floats(allow_nan=False, allow_infinity=False) | st.floats(-10, 10)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=6,
)


@settings(max_examples=300)
@given(VALUES)
@example([0.0, -0.0, 1.0, 1e-4, 2.0**53 - 1, 0.1 + 0.2, "".join(map(chr, range(256))), "\u2028\U0001f600"])
@example([9.9e-5])
@example([1e21])
@example({"\U0001f600": 1, "\ufb33": 2})
def test_the_bytes_are_those_of_the_reference_library(value):
    assert canonical(value) == rfc8785.dumps(value)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 2**53, "\ud800", {1: 2}, b"bytes"])
def test_what_the_standard_refuses_is_refused(value):
    with pytest.raises(rfc8785.CanonicalizationError):
        canonical([value])
