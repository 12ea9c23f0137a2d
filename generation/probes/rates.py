"""The false-positive rates of a validation. They stand apart so that the web tier can name them without SciPy."""

RATES = {"recall_at_1": 0.01, "recall_at_5": 0.05}
THRESHOLD_RATE = 0.05
