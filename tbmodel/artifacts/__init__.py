"""Stored artifacts (bundles, studies and country estimates), with their file formats and migrations."""
