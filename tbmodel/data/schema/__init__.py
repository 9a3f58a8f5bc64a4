"""Column definitions, their header and value aliases, column maps and the register template."""
