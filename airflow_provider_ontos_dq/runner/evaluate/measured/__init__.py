"""Freshness, anomaly and reconciliation checks, which hold one aggregate of each slice to a range."""
