"""A small Java agent in the target JVM, and what is made of its answers."""
