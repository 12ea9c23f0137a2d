"""The ratings table: a row for each answer about one response, or about a whole case."""

from analysis.ratings.table import Rating, Ratings

__all__ = ["Rating", "Ratings"]
