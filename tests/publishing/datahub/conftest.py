import pytest

from tests.doubles.datahub import DataHubDouble, Oracle


@pytest.fixture(scope="package")
def oracle(tmp_path_factory):
    with Oracle(tmp_path_factory.mktemp("oracle")) as oracle:
        yield oracle


@pytest.fixture
def datahub():
    with DataHubDouble() as double:
        yield double
