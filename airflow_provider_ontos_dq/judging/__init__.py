"""Turns counts into statuses and verdicts, under a run's overrides and policy. It ships to the cluster."""
