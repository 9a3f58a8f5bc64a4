"""Entry points that read registers, patient lists and region counts from files or DataFrames."""
