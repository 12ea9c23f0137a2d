"""Job rows and leases, and the worker that claims and runs them."""
