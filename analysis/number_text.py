"""Numbers as a reader sees them. Files for programs keep the full values."""

BLANK = "–"


def percent(value: float | None) -> str:
    return BLANK if value is None else f"{100 * value:.1f}%"


def points(value: float | None) -> str:
    """A difference of two proportions, in percentage points."""
    return BLANK if value is None else f"{100 * value:+z.1f}"


def decimal(value: float | None) -> str:
    return BLANK if value is None else f"{value:z.2f}"


def significant(value: float | None) -> str:
    if value is None:
        return BLANK
    return f"{value:,.0f}" if 1000 <= abs(round(value)) < 1e15 else f"{value:.3g}"


def whole(value: float | None) -> str:
    return BLANK if value is None else f"{value:,.0f}"


def p_value(value: float | None) -> str:
    if value is None:
        return BLANK
    if value < 0.0001:
        return "<0.0001"
    if value >= 0.1:
        return f"{value:.2f}"
    if value >= 0.001 and abs(value - 0.05) > 0.0005:
        return f"{value:.3f}"
    # Close to 0.05, a fourth place shows which side of it a value lies on: 0.0496 must not read as 0.050.
    return f"{value:.4f}"


def p_statement(value: float) -> str:
    shown = p_value(value)
    return f"p < {shown[1:]}" if shown.startswith("<") else f"p = {shown}"


def level_words(level: float) -> str:
    return f"{round(100 * level, 2):g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
