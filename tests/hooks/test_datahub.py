import json

import pytest

from airflow_provider_ontos_dq.errors import InputError


@pytest.fixture
def client_for(airflow, monkeypatch):
    from airflow_provider_ontos_dq.hooks import DataHubHook

    def connect(connection):
        text = connection if isinstance(connection, str) else json.dumps({"conn_type": "http", **connection})
        monkeypatch.setenv("AIRFLOW_CONN_DATAHUB_DEFAULT", text)
        return DataHubHook().get_conn()

    return connect


@pytest.mark.parametrize(
    ("connection", "url"),
    [
        ({"host": "gms", "port": 8080}, "http://gms:8080"),
        ({"host": "gms", "schema": "https"}, "https://gms"),
        ({"host": "https://hub.example.com/api/gms/", "port": 8443}, "https://hub.example.com:8443/api/gms"),
        ({"host": "http://gms:8080", "port": 8080}, "http://gms:8080"),
        ("http://:token@gms:8080", "http://gms:8080"),
        ("https://:token@hub.example.com/api/gms", "https://hub.example.com/api/gms"),
    ],
)
def test_the_ways_to_write_the_address(client_for, connection, url):
    assert client_for(connection).url == url


@pytest.mark.parametrize(
    "connection", [{}, {"host": "gms", "extra": {"retries": "many"}}, {"host": "gms", "extra": {"timeout": 0}}]
)
def test_a_wrong_connection_is_named(client_for, connection):
    with pytest.raises(InputError, match="Connection 'datahub_default'"):
        client_for(connection)
