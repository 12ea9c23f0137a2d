"""A study as portable records: tabulating them, and writing, reading and verifying the bundle that holds them."""
