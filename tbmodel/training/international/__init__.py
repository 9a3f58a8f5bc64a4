"""Building the international model from a collection of isolates and one register."""
