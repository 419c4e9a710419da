"""The plots' colours, apart from matplotlib."""

BLUE = "#2f6fb8"
ORANGE = "#d9730d"
BAND = "#dbe4ef"
INK = "#30343b"
FAINT = "#a9afb8"
DISTINCT = (BLUE, ORANGE, "#2a8a57", "#b8364a", "#7a52b3", "#1b8a9c", "#8a6236", INK)
