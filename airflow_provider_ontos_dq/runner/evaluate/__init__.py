"""Runs a table's checks on its rows."""
