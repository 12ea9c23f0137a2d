"""The cohort's language screen."""

from analysis.topics import listed_words, words

# Common English words that are not also words of the other large Latin-script languages (as a, in, is, me and no are).
_ENGLISH = frozenset(
    """about after and any are been before can could does for from give had has have her his how ive it its my need not
    of our please she should that the their there they this too treat was what when where which who why with
    without would write you your pain help best""".split()  # noqa: SIM905
)
_DENSITY = 0.15
_FEW_WORDS = 12
_MARGIN = 8  # in log-probability
_SAMPLE = 2_000  # characters, from each end


def foreign_language(text: str) -> str | None:
    """The ISO 639 code of the text's language, unless that is English."""
    import py3langid

    sample = text if len(text) <= 2 * _SAMPLE else f"{text[:_SAMPLE]} {text[-_SAMPLE:]}"
    ranking = py3langid.rank(sample)
    language, best = ranking[0]
    if language in ("en", "zxx"):  # zxx: no language, such as a list of lab values
        return None
    # The identifier takes short or telegraphic clinical English for Latin, French and much else.
    tokens = words(sample)
    letters = [character for character in sample if character.isalpha()]
    if sum(map(str.isascii, letters)) < 0.97 * len(letters):
        return language
    if sum(token in _ENGLISH for token in tokens) >= _DENSITY * len(tokens):
        return None
    close_call = best - dict(ranking)["en"] < _MARGIN
    if len(tokens) <= _FEW_WORDS and (close_call or 3 * listed_words(sample) >= len(tokens)):
        return None
    return language
