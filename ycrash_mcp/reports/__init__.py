"""Stored results and their pages."""
