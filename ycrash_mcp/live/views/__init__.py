"""What the tools and resources of the `jvm` toolset return, under the names that Descartes uses."""
