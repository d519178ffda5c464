"""The grammars, one for each family of logs. `line` says how they work."""
