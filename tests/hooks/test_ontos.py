"""The hook, and through it the catalog, publishing and promotion.

`TestAnyOntos` runs against a real Ontos when ONTOS_TEST_URL is set, logging in as the command line does. It needs
Read/Write on semantic-models, data-contracts and data-domains, and removes what it adds.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from uuid import uuid4

import pytest
import requests
import yaml
from rdflib import Graph
from rdflib.compare import isomorphic

from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.hooks.ontos import OntosHook
from airflow_provider_ontos_dq.http import Session
from airflow_provider_ontos_dq.model.plan import Dimension
from airflow_provider_ontos_dq.ontos.catalog import OntosCatalog
from airflow_provider_ontos_dq.ontos.client import RESULT_COLLECTIONS
from airflow_provider_ontos_dq.ontos.connection_form import CONNECTION_TYPE
from airflow_provider_ontos_dq.ontos.login import ServicePrincipal
from airflow_provider_ontos_dq.ontos.publishing.promotion import PromotionRefused, promote
from airflow_provider_ontos_dq.ontos.publishing.publish import publish_to_ontos
from airflow_provider_ontos_dq.store.folder import FolderStore
from tests.doubles.ontos import SAMPLES, OntosDouble
from tests.doubles.ontos.fixtures import ontos
from tests.publishing.ontos_runs import EX, odcs, plan_of, report_of

__all__ = ["ontos"]


@pytest.fixture
def hook_for(monkeypatch):
    def connect(connection):
        monkeypatch.setenv(
            "AIRFLOW_CONN_ONTOS_TEST", connection if isinstance(connection, str) else json.dumps(connection)
        )
        return OntosHook("ontos_test")

    return connect


class TestConnection:
    @pytest.mark.parametrize("oauth", [False, True])
    def test_both_logins(self, ontos, hook_for, oauth):
        hook = hook_for(ontos.connection(oauth))
        assert hook.test_connection() == (True, "Logged in to Ontos 1.0.0. The role can read, publish and promote.")
        assert hook.get_conn().models()
        assert ontos.count("/oidc") == oauth

    def test_a_connection_given_as_a_uri(self, ontos, hook_for):
        hook = hook_for(f"ontos://:{ontos.token}@{ontos.url.removeprefix('http://')}/http")
        assert hook.get_conn().version() == "1.0.0"

    @pytest.mark.parametrize(
        ("fields", "url"),
        [
            ({"host": "https://ontos.test/ontos/"}, "https://ontos.test:8443/ontos"),
            ({"host": "ontos.test/apps/ontos", "schema": "http"}, "http://ontos.test:8443/apps/ontos"),
            ({"host": "ontos.test", "schema": "ontos"}, "https://ontos.test:8443/ontos"),
            ({"host": "https://ontos.test:8443/ontos?o=1"}, "https://ontos.test:8443/ontos"),
            ({"host": "[::1]/ontos"}, "https://[::1]:8443/ontos"),
        ],
    )
    def test_the_port_comes_before_the_path(self, hook_for, fields, url):
        assert hook_for({"conn_type": "ontos", "port": 8443, **fields}).get_conn().url == url

    @pytest.mark.parametrize(
        ("role", "works", "words"),
        [
            ("publisher", True, "To promote, the role needs Read/Write on 'data-contracts'."),
            (
                "reader",
                True,
                "publish, the role needs Read/Write on 'semantic-models' and Read/Write on 'data-domains'.",
            ),
            ("none", False, "the role needs Read-only on 'semantic-models' and Read-only on 'data-contracts'."),
            ("admin", True, "can read, publish and promote"),
        ],
    )
    def test_names_missing_rights(self, ontos, hook_for, role, works, words):
        ontos.use_role(role)
        ok, message = hook_for(ontos.connection()).test_connection()
        assert ok is works
        assert words in message

    @pytest.mark.parametrize(
        ("changes", "words"),
        [
            ({"password": "hunter2"}, "refused the login"),
            ({"login": "client", "password": "hunter2"}, "'workspace_url'"),
            ({"login": "client", "password": "hunter2 €", "extra": {"workspace_url": "127.0.0.1"}}, "id or secret"),
            ({"host": ""}, "Connection 'ontos_test': The Ontos URL is missing"),
            ({"extra": {"timeout": "soon"}}, "'timeout' is 'soon'"),
            ({"extra": {"timeout": 0}}, "timeout must be above 0"),
        ],
    )
    def test_says_what_is_wrong(self, ontos, hook_for, changes, words):
        ok, message = hook_for(json.loads(ontos.connection()) | changes).test_connection()
        assert not ok
        assert words in message
        assert "hunter2" not in message

    def test_an_unreachable_ontos(self, ontos, hook_for):
        ontos.stop()
        ok, message = hook_for(ontos.connection()).test_connection()
        assert not ok
        assert message.startswith(f"Cannot reach Ontos at {ontos.url}")

    def test_the_form_is_valid_for_both_versions_of_airflow(self):
        from airflow.providers_manager import _create_customized_form_field_behaviours_schema_validator as validator

        validator().validate(OntosHook.get_ui_field_behaviour())
        assert CONNECTION_TYPE["hook-class-name"] == f"{OntosHook.__module__}.{OntosHook.__name__}"
        assert CONNECTION_TYPE["connection-type"] == OntosHook.conn_type

    def test_importing_the_hook_is_light(self):
        code = "import sys, airflow_provider_ontos_dq.hooks.ontos; print(*sys.modules)"
        modules = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.split()
        assert "airflow_provider_ontos_dq.hooks.ontos" in modules
        assert not {"rdflib", "databricks.sdk", "airflow_provider_ontos_dq.ontos.client"} & set(modules)


class Site:
    """An Ontos, seeded over HTTP under names of this test's own."""

    def __init__(self, hook, token, cleanup):
        self.hook, self.client, self.token, self.cleanup = hook, hook.get_conn(), token, cleanup
        self.tag = f"t{uuid4().hex[:10]}"
        self.ex = f"https://example.com/{self.tag}#"

    def call(self, method, path, check=True, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        answer = requests.request(method, f"{self.client.url}/api{path}", headers=headers, timeout=300, **options)
        assert answer.ok or not check, answer.text
        return answer.json() if answer.content else None

    def remove_later(self, path):
        self.cleanup.callback(self.call, "DELETE", path, check=False)

    def sample(self, name):
        return (SAMPLES / name).read_text().replace(EX, self.ex)

    def add_contract(self, document):
        key = self.call("POST", "/data-contracts/odcs/import", json=document | {"name": self.tag})["id"]
        self.remove_later(f"/data-contracts/{key}")
        self.cleanup.callback(self.forget, key)
        return key

    def forget(self, key):
        """Ontos keeps all this after a contract is deleted."""
        for kind in ("quality-items", "rich-texts", "links"):
            for row in self.client.attachments(kind, key):
                self.client.delete_attachment(kind, row["id"])
        for collection in self.client.collections():
            if collection["iri"].startswith(f"{RESULT_COLLECTIONS}{key}"):
                self.client.delete_collection(collection["iri"])
        query = (
            "SELECT ?e WHERE { ?e <http://ontos.app/ontology#semanticAssignment> ?i FILTER(CONTAINS(STR(?e), '%s')) }"
        )
        for row in self.client.select(query % key):
            for link in self.client.entity_links(*row["e"].split(":", 3)[2:]):
                self.call("DELETE", f"/semantic-links/{link['id']}")

    def link(self, entity_type, entity_id, name):
        body = {"entity_type": entity_type, "entity_id": entity_id, "iri": f"{self.ex}{name}"}
        self.remove_later(f"/semantic-links/{self.call('POST', '/semantic-links/', json=body)['id']}")

    def scores(self, key):
        return self.call("GET", f"/entities/data_contract/{key}/quality-items/summary")["by_dimension"]

    def verdicts(self, name):
        predicates = [row["predicate"] for row in self.client.neighbours(f"{self.ex}{name}")]
        return [predicate.partition("#dataQuality")[2] for predicate in predicates if "#dataQuality" in predicate]


@pytest.fixture
def site(hook_for):
    with ExitStack() as cleanup:
        connection = {"conn_type": "ontos", "host": os.environ.get("ONTOS_TEST_URL"), "extra": {"timeout": 300}}
        if not connection["host"]:
            double = cleanup.enter_context(OntosDouble())
            connection, token = double.connection(oauth=True), double.token
        elif token := os.environ.get("ONTOS_TOKEN"):
            connection["password"] = token
        else:
            host, login, secret = (os.environ[f"DATABRICKS_{name}"] for name in ("HOST", "CLIENT_ID", "CLIENT_SECRET"))
            connection |= {"login": login, "password": secret, "extra": {"timeout": 300, "workspace_url": host}}
            token = ServicePrincipal(host, login, secret).token(cleanup.enter_context(closing(Session(60))))
        yield Site(hook_for(connection), token, cleanup)


class TestAnyOntos:
    def test_the_connection(self, site):
        ok, message = site.hook.test_connection()
        assert ok
        assert "can read, publish and promote" in message

    def test_shapes_from_a_model_and_from_a_collection(self, site):
        text = site.sample("sales-shapes.ttl")
        body = {"label": site.tag, "collection_type": "ontology"}
        collection = f"/knowledge/collections/{site.call('POST', '/knowledge/collections', json=body)['iri']}"
        site.remove_later(collection)
        site.call("POST", f"{collection}/import", files={"file": ("shapes.ttl", text)})
        model = site.call("POST", "/semantic-models/upload", files={"file": (f"{site.tag}.ttl", text)})["model"]
        site.remove_later(f"/semantic-models/{model['id']}")
        assert "urn:ontos:bnode:" in site.client.collection_text(f"urn:ontology:{site.tag}")
        rebuilt, uploaded = [each for each in OntosCatalog(site.client).shape_documents() if site.tag in each.name]
        assert uploaded.text == text
        assert isomorphic(Graph().parse(data=rebuilt.text), Graph().parse(data=text))

    def test_contracts_by_name_and_by_class(self, site):
        key = site.add_contract(yaml.safe_load(site.sample("customers.odcs.yaml")) | {"status": "draft"})
        site.link("data_contract_property", f"{key}#customers#address.zip", "zip")
        site.link("uc_table", f"main.{site.tag}.leads", "Customer")
        site.link("uc_column", f"main.{site.tag}.leads.mail", "email")
        catalog = OntosCatalog(site.client)
        contract, table = catalog.assigned_to([f"{site.ex}Customer"])
        assert catalog.contracts([site.tag, f"{site.tag}@1.0.0", key]) == [contract]
        columns = {prop.column: prop for prop in contract.schemas[0].properties}
        assert columns["Email Address"].iris == table.schemas[0].properties[0].iris == (f"{site.ex}email",)
        assert columns["address"].properties[0].iris == (f"{site.ex}zip",)
        assert [entry.source for entry in catalog.remarks_on(contract).unchecked] == ["email_present"]
        with pytest.raises(InputError, match="no contract named"):
            catalog.contracts([f"{site.tag}x"])

    def test_keys_options_and_rules(self, site):
        rule = {"name": "few", "type": "sql", "query": "SELECT COUNT({property}) FROM {object}", "mustBe": 5}
        column = {"name": "a", "logicalType": "string", "primaryKey": True, "primaryKeyPosition": 1, "examples": ["x"]}
        schemas = [{"name": "s", "properties": [column | {"maxLength": 3, "quality": [rule]}]}, {"name": "t"}]
        (contract,) = OntosCatalog(site.client).contracts([site.add_contract({"id": str(uuid4()), "schema": schemas})])
        rebuilt = column | {"logicalTypeOptions": {"maxLength": 3}, "quality": [rule | {"mustBe": "5"}]}
        assert contract.raw["schema"] == [{"name": "s", "properties": [rebuilt]}, {"name": "t"}]

    def test_concurrent_runs_converge(self, site, tmp_path):
        key = site.add_contract(odcs())
        plan = plan_of(key, ex=site.ex)

        def publish(report, plan=plan):
            publish_to_ontos(site.client, FolderStore(tmp_path), plan, report, links={"Run": "https://example.com/1"})

        publish(report_of(plan))
        assert (site.scores(key), site.verdicts("email")) == ({"completeness": 100, "conformity": 100}, ["Passed"])
        reports = [report_of(plan, f"2026-01-0{day}", failing=[("2026-01-04", "email")]) for day in (1, 2, 4, 3)]
        with ThreadPoolExecutor(5) as pool:
            list(pool.map(publish, [*reports, reports[2]]))
        assert (site.scores(key), site.verdicts("email")) == ({"completeness": 100, "conformity": 0}, ["Failed"])
        (note,) = site.client.attachments("rich-texts", key)
        assert note["short_description"] == "FAILED: 1 of 2 checks passed; partition 2026-01-04"
        assert [len(site.client.attachments(kind, key)) for kind in ("links", "quality-items")] == [1, 11]
        smaller = plan_of(key, ex=site.ex, rules={"email": Dimension.CONFORMITY})
        publish(report_of(smaller, "2026-01-05"), smaller)
        assert (site.scores(key), site.verdicts("id")) == ({"conformity": 100}, [])
        assert not [each for each in OntosCatalog(site.client).shape_documents() if key in each.name]

    def test_promotion(self, site):
        key = site.add_contract(odcs(status="draft"))
        plan = plan_of(key)
        good = report_of(plan)
        for report, words in ((good, "from draft to active"), (replace(good, error="Lost."), "is broken")):
            with pytest.raises(PromotionRefused, match=words):
                promote(site.client, plan, report)
        moves = [promote(site.client, plan, good, via=["proposed", "approved"])[0] for _ in range(2)]
        assert [move.previous for move in moves] == ["draft", "active"]
        assert site.client.contract(key)["status"] == "active"
