"""The risk model as serializable arrays, its hierarchical fit, and regional estimates."""
