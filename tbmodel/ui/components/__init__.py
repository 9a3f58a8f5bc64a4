"""The forms and result panels that the pages are composed of."""
