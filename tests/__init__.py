"""The test suite: unit tests that mirror the source, integration tests and browser tests."""
