"""The statistics: plain functions on arrays, and the result tables built from them."""
