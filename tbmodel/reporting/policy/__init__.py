"""Messages, tables, figures and documents for a policy comparison."""
