"""Every column's Shapley value for every row of a table."""
