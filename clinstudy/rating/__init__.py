"""A rater's answers, and the pages on which they give them."""
