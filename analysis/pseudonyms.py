"""What a rater is called in pages, workbooks, tables and bundles."""


def rater_label(number: int, name: str = "", *, simulated: bool = False) -> str:
    """A name follows the number, so that raters sort alike with and without names."""
    label = f"Rater {number}: {name}" if name else f"Rater {number}"
    return f"{label} (simulated)" if simulated else label
