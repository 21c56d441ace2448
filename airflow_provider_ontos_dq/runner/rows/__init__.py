"""Opens a plan's tables, and selects the rows that a run checks."""
