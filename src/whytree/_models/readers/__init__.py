"""One reader for each library's trees."""
