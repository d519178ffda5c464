"""What a host sees, one module per toolset."""
