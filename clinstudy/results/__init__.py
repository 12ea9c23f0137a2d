"""Result pages, exports and the trace viewer."""
