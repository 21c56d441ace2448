"""Decides which values are sensitive, and keeps them out of a report."""
