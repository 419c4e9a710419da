"""--search: from a table as it comes to a formula, and an honest measure of its error."""
