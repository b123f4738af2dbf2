"""Searching for settings: what to try, and the record of what was tried."""
