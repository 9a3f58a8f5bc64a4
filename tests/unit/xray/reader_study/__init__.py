"""Unit tests of `tbmodel.xray.reader_study`."""
