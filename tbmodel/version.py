"""The release number. A change to a stored format needs a new one: see docs/formats.md."""

__version__ = "0.3.0"
