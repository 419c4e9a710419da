"""A model as a file of plain values, which every later version must still open. docs/sharing.md has the format."""
