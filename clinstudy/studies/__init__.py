"""A draft, its cases, and the review before it is sealed."""
