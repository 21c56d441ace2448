"""Reads the SQL that users write, and refuses what it may not do."""
