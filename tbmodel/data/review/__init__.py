"""Content that was not read, which holds its patients until a person has reviewed it."""
