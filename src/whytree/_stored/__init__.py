"""Results as versioned dictionaries that JSON can hold."""
