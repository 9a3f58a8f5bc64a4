"""Drafting and interactive editing of column maps, and the shipped maps."""
