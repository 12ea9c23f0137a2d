"""A draft's responses: importing them, and generating them on a worker."""
