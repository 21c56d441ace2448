import pytest

from airflow_provider_ontos_dq.model.spec import EngineKind
from airflow_provider_ontos_dq.runner.engine.session import spark_session


@pytest.fixture(scope="package")
def sail():
    with spark_session(EngineKind.LOCAL) as spark:
        yield spark
