"""Turn token ids into text, and say which characters each token spells."""

import codecs
import re
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from transformers.convert_slow_tokenizer import bytes_to_unicode

from generation.models import LoadedModel

BYTE_OF_SYMBOL = {symbol: byte for byte, symbol in bytes_to_unicode().items()}
FALLBACK_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


class Speller:
    """Works on bytes, because a token may hold part of a character. All tokens of a character get its whole span."""

    def __init__(self, model: LoadedModel) -> None:
        self._model = model
        self._bytes = cache(self._token_bytes)
        self._lead = model.encode_text("a", opening=False)

    def spell(self, token_ids: Sequence[int]) -> tuple[str, NDArray[np.int64]]:
        pieces = list(map(self._bytes, token_ids))
        data = b"".join(pieces)
        sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
        begun = np.concatenate([[0], np.cumsum(_character_starts(data))])  # characters begun before each byte
        ends = np.cumsum(sizes)
        starts = np.where(sizes > 0, begun[np.minimum(ends - sizes + 1, len(data))] - 1, begun[ends])
        return data.decode(errors="replace"), np.stack([starts, begun[ends]], axis=1)

    def so_far(self, token_ids: Sequence[int]) -> str:
        """Leaves out an unfinished last character, so that the text only ever grows."""
        return codecs.getincrementaldecoder("utf-8")("replace").decode(b"".join(map(self._bytes, token_ids)))

    def offsets_in(self, text: str) -> NDArray[np.int64]:
        """For given text, which its tokens need not spell exactly: a tokenizer may normalise or drop characters."""
        options = {"add_special_tokens": False, "split_special_tokens": True, "return_offsets_mapping": True}
        return np.array(self._model.tokenizer(text, verbose=False, **options)["offset_mapping"], np.int64)

    def _token_bytes(self, token: int) -> bytes:
        # Some decoders drop the space that starts a text, so another token goes first.
        text = self._model.decode([*self._lead, token]).removeprefix(self._model.decode(self._lead))
        if "\ufffd" not in text:
            return text.encode()
        symbols = self._model.tokenizer.convert_ids_to_tokens(token)
        if fallback := FALLBACK_BYTE.fullmatch(symbols):
            return bytes.fromhex(fallback[1])
        return text.encode() if "\ufffd" in symbols else bytes(BYTE_OF_SYMBOL[symbol] for symbol in symbols)


def _character_starts(data: bytes) -> NDArray[np.bool_]:
    """Which bytes begin a character, where each invalid sequence counts as the one U+FFFD that replaces it."""
    starts = np.frombuffer(data, np.uint8) & 0xC0 != 0x80
    checked = 0
    while True:
        try:
            str(memoryview(data)[checked:], "utf-8")
            return starts
        except UnicodeDecodeError as error:
            starts[checked + error.start] = True
            checked += error.end
