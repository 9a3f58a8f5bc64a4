"""Unit tests of `tbmodel.api`."""
