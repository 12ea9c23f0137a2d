"""What raters read of a response: Markdown and formulas, as HTML for a page and as plain text for a cell."""
