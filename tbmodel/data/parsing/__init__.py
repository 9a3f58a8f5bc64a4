"""Parsers for headers, cell values and patient ids, and the parsed table that they fill."""
