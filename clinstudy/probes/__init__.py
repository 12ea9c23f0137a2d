"""Registered behaviour probes, their builder and the live monitor."""
