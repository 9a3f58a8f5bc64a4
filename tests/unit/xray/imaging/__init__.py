"""Unit tests of `tbmodel.xray.imaging`."""
