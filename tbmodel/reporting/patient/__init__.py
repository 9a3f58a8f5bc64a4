"""Presentation of recommendations for one patient and for a patient list."""
