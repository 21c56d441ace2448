"""Finds the rows of a Delta table that changed after a version, and decides which checks may read only those."""
