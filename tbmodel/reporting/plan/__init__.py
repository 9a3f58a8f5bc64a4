"""Messages, tables, figures and documents for a programme plan."""
