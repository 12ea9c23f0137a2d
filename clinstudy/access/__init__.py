"""Accounts, and who may do what in a study."""
