"""Fixtures for test modules to import."""

import pytest

from airflow_provider_ontos_dq.ontos.client import OntosClient
from airflow_provider_ontos_dq.ontos.login import BearerToken

from .double import OntosDouble


def client_of(double, **options):
    return OntosClient(double.url, BearerToken(double.token), **{"backoff": 0.001, **options})


@pytest.fixture
def ontos():
    with OntosDouble() as double:
        yield double


@pytest.fixture
def client(ontos):
    with client_of(ontos) as client:
        yield client
