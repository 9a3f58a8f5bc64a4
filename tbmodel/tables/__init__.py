"""Readers that convert CSV files and workbooks to tables of strings, with no knowledge of TB."""
