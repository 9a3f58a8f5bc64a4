"""Estimation of each country's prevalence from WHO's surveillance data."""
