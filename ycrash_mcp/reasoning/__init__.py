"""CRASH chains."""
