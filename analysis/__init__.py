"""Everything a reviewer must be able to recompute. No Django, no torch."""
