"""From bytes to a model, and from the model to findings."""
