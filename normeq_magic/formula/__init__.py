"""Formula text to terms and expressions, and expressions to values."""
