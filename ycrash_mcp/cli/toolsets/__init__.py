"""One module per group of toolsets. Its `install(application)` reads their settings and adds their tools."""
