"""Turns counts into statuses and verdicts under a run's overrides and policy, and rolls them up over slices."""
