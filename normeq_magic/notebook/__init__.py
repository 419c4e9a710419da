"""The only importer of IPython: the cell grammar, the magic and completion."""
