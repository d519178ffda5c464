"""Running JVMs."""
