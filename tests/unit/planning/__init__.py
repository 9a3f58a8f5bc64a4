"""Unit tests of `tbmodel.planning`."""
