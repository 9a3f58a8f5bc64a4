"""Atomic file writes, TOML parsing, and versioned JSON and array formats."""
