"""GC logs: `formats` and `reading` turn text into a `model.GcLog`, and `rules` diagnose it."""
