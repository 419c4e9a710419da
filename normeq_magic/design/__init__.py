"""From raw blocks to design rows: column types, which rows count, levels, and the layout of columns."""
