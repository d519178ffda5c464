"""Thread dumps."""
