"""Writes the failing and the passing rows to tables that are the run's own."""
