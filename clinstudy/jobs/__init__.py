"""Job rows, and the workers that claim them."""
