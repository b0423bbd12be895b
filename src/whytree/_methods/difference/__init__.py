"""Why the model answers two tables, or two rows, differently."""
