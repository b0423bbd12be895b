"""What a newer model does differently."""
