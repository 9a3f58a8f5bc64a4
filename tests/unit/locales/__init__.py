"""Unit tests of `tbmodel.locales`."""
