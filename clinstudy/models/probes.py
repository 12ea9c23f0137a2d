"""Registered probes and the monitor chats."""
