"""Unit tests of `tbmodel.xray`."""
