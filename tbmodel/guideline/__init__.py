"""The clinical file: regimens, rules, monitoring and doses as validated data, with the loader for every format."""
