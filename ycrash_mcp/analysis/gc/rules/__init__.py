"""The diagnosis. Each rule is written once, against the model. `docs/gc-logs.md` gives their thresholds."""
