"""Heap dumps."""
