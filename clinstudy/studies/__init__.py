"""A study's spec, cases and responses."""
