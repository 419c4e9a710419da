"""What a model means: averages of its predictions and their slopes."""
