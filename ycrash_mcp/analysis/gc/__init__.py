"""GC logs."""
