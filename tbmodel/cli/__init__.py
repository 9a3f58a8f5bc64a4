"""The command-line interface: one module per command group.

Each `run_*` function imports its dependencies lazily, so that `--help` is fast, and its docstring is its help text.
"""
