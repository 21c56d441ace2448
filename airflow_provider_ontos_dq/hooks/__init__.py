"""Airflow connections to Ontos and Databricks."""

from .ontos import OntosHook

__all__ = ["OntosHook"]
