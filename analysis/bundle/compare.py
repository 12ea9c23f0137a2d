"""Where stored values differ from recomputed ones."""

import math
import re
from collections.abc import Iterator
from typing import Any

RELATIVE, ABSOLUTE = 1e-6, 1e-9  # sums run in another order on other processors and NumPy releases


def differences(stored: Any, computed: Any, path: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(computed, dict):
        for key in computed | stored:
            inner = f"{path}.{key}" if path else key
            if key not in stored:
                yield f"{inner} is missing"
            elif key not in computed:
                yield f"{inner} does not follow from the records"
            else:
                yield from differences(stored[key], computed[key], inner)
    elif isinstance(stored, list) and isinstance(computed, list):
        if len(stored) != len(computed):
            yield f"{path} has {len(stored)} entries, but the records give {len(computed)}"
        else:
            for index, pair in enumerate(zip(stored, computed, strict=True)):
                yield from differences(*pair, f"{path}[{index}]")
    elif not _same(stored, computed, path):
        yield f"{path} is {stored!r:.120}, but the records give {computed!r:.120}"


def _same(stored: Any, computed: Any, path: str) -> bool:
    if {type(stored), type(computed)} in ({float}, {int, float}):
        is_p_value = re.search(r"\bp(_\w+)?$", path)  # where 1e-10 and 1e-30 are different claims
        return math.isclose(stored, computed, rel_tol=RELATIVE, abs_tol=0 if is_p_value else ABSOLUTE)
    return type(stored) is type(computed) and stored == computed
