"""Waiting in Airflow's triggerer."""

from .run import DqxRunTrigger

__all__ = ["DqxRunTrigger"]
