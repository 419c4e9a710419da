"""What the user sees: format-neutral documents, and a renderer for each format. No statistics."""
