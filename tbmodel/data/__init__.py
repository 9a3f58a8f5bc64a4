"""Conversion of tables of text into patients, cohorts and region counts."""
