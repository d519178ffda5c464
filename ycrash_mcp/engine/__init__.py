"""The embedded engine: runs analyses and queries, in this process or in a pool of workers."""
