"""Fitting concept centers and running experiments on them, as background jobs."""
