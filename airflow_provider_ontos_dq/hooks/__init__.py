"""Airflow connections to Ontos, Databricks and DataHub."""

from .datahub import DataHubHook
from .ontos import OntosHook

__all__ = ["DataHubHook", "OntosHook"]
