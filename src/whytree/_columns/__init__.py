"""Raw columns, their cells, and users' tables."""
