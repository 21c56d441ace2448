"""Reads ODCS data contracts into immutable values."""
