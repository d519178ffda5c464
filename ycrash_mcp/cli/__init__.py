"""Settings and commands: the one place that wires the rest together."""
