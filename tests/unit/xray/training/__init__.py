"""Unit tests of `tbmodel.xray.training`."""
