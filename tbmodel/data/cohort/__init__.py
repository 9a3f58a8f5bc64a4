"""Assembly of the training or validation cohort from a parsed register."""
