"""No password or token reaches the plan, from the environment or from the contract's own text."""

import pytest

from airflow_provider_ontos_dq.errors import InputError
from tests.checking import by_name

HEAD = "apiVersion: v3.2.0\nid: shop\nschema:\n"
TABLE = "- name: t\n  properties:\n  - name: v\n    required: true\n"
SECRET = "hunter2"


@pytest.mark.parametrize(
    "added",
    [
        "    enum: ['${API_TOKEN}']",
        "    pattern: '${API_TOKEN:-hunter2}'",
        "    quality: [{query: \"SELECT count(*) FROM t WHERE v = '${API_TOKEN}'\", mustBe: 0}]",
        "    quality: [{metric: nullValues, mustBe: '${API_TOKEN}'}]",
        "  physicalName: ${API_TOKEN}",
        "servers: [{server: s, catalog: '${API_TOKEN}'}]",
        "slaProperties: [{property: latency, value: '${API_TOKEN}', element: t.v}]",
    ],
)
def test_a_secret_variable_is_refused_wherever_it_would_be_filled_in(checker, monkeypatch, added):
    monkeypatch.setenv("API_TOKEN", SECRET)
    with pytest.raises(InputError, match=r"shop\.yaml uses the variable API_TOKEN, whose name says") as refusal:
        checker.plan(TABLE + added, HEAD)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, SECRET) for name in ("PGPASSWORD", "db_pwd", "AWS_SECRET_ACCESS_KEY", "apiKey", "ODCS_TOKEN")),
        ("AIRFLOW_CONN_ONTOS", SECRET),
        ("STRIPE_KEY", SECRET),
        ("DATABASE_URL", f"postgresql://me:{SECRET}@db/shop"),
        ("JDBC", f"jdbc:databricks://host:443;UID=token;PWD={SECRET}"),
    ],
)
def test_other_secret_names_and_values_are_refused(checker, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=f"{name}, whose .* says that it is a secret") as refusal:
        checker.plan(f"{TABLE}    enum: ['${{{name}}}']", HEAD)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    "name", ["PRIMARY_KEY", "MAX_TOKENS", "TOKEN_LIMIT", "PASS_RATE", "SECRETARY_ID", "PATH_DEPTH"]
)
def test_a_name_that_only_resembles_a_secret_is_filled_in(checker, monkeypatch, name):
    monkeypatch.setenv(name, "7")
    plan = checker.plan(f"{TABLE}    maximum: ${{{name}}}", HEAD)
    assert by_name(plan.tables[0])["t.v.maximum"].test.test.limit.text == "7"


@pytest.mark.parametrize(
    "added",
    [
        "customProperties: [{property: dbPassword, value: hunter2}]",
        "    customProperties: [{property: source, value: {user: me, api_key: hunter2}}]",
        "    description: Loaded with ${API_TOKEN:-hunter2}",
        "x-login: &login {credentials: {user: me, key: hunter2}}",
        "server: {host: db, password: hunter2}",
        "roles: [{role: a, password:hunter2}]",
        "servers: [{server: s, host: 'https://me:hunter2@db'}]",
        "support: [{channel: a, url: 'https://hooks.slack.com/services/T0/B0/hunter2'}]",
        "authoritativeDefinitions: [{type: implementation, url: 'https://blob/a?sv=1&sig=hunter2'}]",
        "  quality: [{type: custom, engine: soda, implementation: {connection: {token: hunter2}}}]",
        '  quality: [{type: custom, engine: soda, implementation: "source:\\n  password: hunter2\\n"}]',
    ],
)
def test_a_secret_in_the_contracts_text_is_not_copied(checker, added):
    assert SECRET not in checker.plan(TABLE + added, HEAD).to_json()


def test_the_rest_of_the_document_is_copied_as_written(checker):
    added = """\
    description: "Password: what the user typed. See https://wiki/a?page=2 or mail me@example.com"
    customProperties: [{property: partitionKey, value: day}, {property: isSecret, value: true}]
"""
    (copied,) = checker.plan(TABLE + added, HEAD).contracts[0].document["schema"][0]["properties"]
    assert copied["description"] == "Password: what the user typed. See https://wiki/a?page=2 or mail me@example.com"
    assert [entry["value"] for entry in copied["customProperties"]] == ["day", True]
