"""People, their links, and who rates which cases."""
