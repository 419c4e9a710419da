"""The plots' colours, apart from matplotlib."""

BLUE = "#2f6fb8"
ORANGE = "#d9730d"
BAND = "#dbe4ef"
INK = "#30343b"
FAINT = "#a9afb8"
