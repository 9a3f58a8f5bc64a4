"""Helpers that serve the app and drive it in Chromium."""
