"""External validation of a model or of a table of predictions, and the verdict that follows from it."""
