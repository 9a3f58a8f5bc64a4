"""Tests of set-up, the release number and privacy guarantees."""
