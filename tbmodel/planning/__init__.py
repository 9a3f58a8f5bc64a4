"""Annual programme planning: regional policies, allocation of rapid tests, costs and procurement."""
