"""What each library's preprocessing steps do to a column."""
