"""From the bytes of one or more files to one `GcLog`."""
