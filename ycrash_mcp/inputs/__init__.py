"""From `filePath`, `textContent` or `location` to checked bytes."""
