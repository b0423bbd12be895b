"""What statements are made of: conditions, claims and assumptions, in words and in SQL."""
