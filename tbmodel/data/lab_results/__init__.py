"""Extraction of laboratory results from any table layout, and detection of unparsed cells that may affect advice."""
