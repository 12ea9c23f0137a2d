"""Workbooks that were handed out, and those that came back."""
