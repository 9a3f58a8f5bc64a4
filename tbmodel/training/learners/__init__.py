"""Learners and feature selection, with export to serializable scorers."""
