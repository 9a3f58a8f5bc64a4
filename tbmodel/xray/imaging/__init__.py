"""Decoding, preprocessing and rendering of X-ray images."""
