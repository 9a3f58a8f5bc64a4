"""Outputs for a clinic without a server: an offline pocket page for a phone, and a printable wall card."""
