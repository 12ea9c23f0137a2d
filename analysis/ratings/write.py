"""ratings.csv, which reads back as the same table."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from analysis.judgments.table import Coded
from analysis.judgments.write import columns_csv
from analysis.ratings.read import REQUIRED
from analysis.ratings.table import Rating, Ratings


def ratings_csv(ratings: Ratings) -> Iterator[bytes]:
    """The file's bytes in pieces. An optional column that is empty throughout is left out."""
    names = dict.fromkeys([*Rating._fields, *ratings.text])
    text = {name: ratings.text[name].compact() for name in names}
    numbers = ratings.numbers | {"seconds": ratings.seconds}
    columns: dict[str, Coded | NDArray] = {
        name: column for name, column in text.items() if name in REQUIRED or any(column.values)
    }
    columns |= {name: column for name, column in numbers.items() if not np.isnan(column).all()}
    return columns_csv(columns, len(ratings))
