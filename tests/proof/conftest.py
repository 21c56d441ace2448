import pytest

from airflow_provider_ontos_dq.runner.session import spark_session
from airflow_provider_ontos_dq.runner.spec import Route


@pytest.fixture(scope="package")
def sail():
    with spark_session(Route.LOCAL) as spark:
        yield spark
