"""Behaviour probes: directions fitted to contrastive pairs. Only `reading` and `build` need torch."""
