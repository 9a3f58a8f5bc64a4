"""Generators of simulated registers with known true risks."""
