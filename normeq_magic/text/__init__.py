"""What text columns hold: numbers, dates or categories."""
