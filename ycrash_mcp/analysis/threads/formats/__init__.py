"""One reader for each family of dump formats. All of them give the same model."""
