"""Formatting, charts, export and HTML rendering shared by every kind of report."""
