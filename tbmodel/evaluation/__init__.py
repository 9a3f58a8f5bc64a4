"""Model evaluation: stored performance, decision curves and subgroup metrics."""
