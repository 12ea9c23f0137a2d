"""The seal, unsealing, exclusions and the audit trail."""
