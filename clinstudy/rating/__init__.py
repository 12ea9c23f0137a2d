"""Raters, their assignments and judgments, and the rating pages."""
