import json

import pytest
from rdflib import Graph
from rdflib.compare import isomorphic

from airflow_provider_ontos_dq.compiler.odcs.read.model import SEMANTIC_ASSIGNMENT
from airflow_provider_ontos_dq.errors import InputError, ServiceError
from airflow_provider_ontos_dq.ontos.catalog import OntosCatalog
from airflow_provider_ontos_dq.ontos.errors import MissingPermission
from tests.doubles.ontos import RECORDINGS, SAMPLES

EX = "https://example.com/sales#"
SHAPES, CUSTOMERS = SAMPLES / "sales-shapes.ttl", SAMPLES / "customers.odcs.yaml"
BOTH_ROLES = pytest.mark.parametrize("role", ["publisher", "reader"])


@pytest.fixture
def catalog(client):
    return OntosCatalog(client)


def assigned(*iris):
    return [{"url": iri, "type": SEMANTIC_ASSIGNMENT} for iri in iris]


def contract(name, *schemas, **fields):
    return {"name": name, "version": "1.0.0", "status": "active", "schema": list(schemas), **fields}


def schema(name, iri=None, *properties):
    return {"name": name, "authoritativeDefinitions": assigned(iri) if iri else [], "properties": list(properties)}


def ids(contracts):
    return [each.id for each in contracts]


def turtle(text):
    return Graph().parse(data=text, format="turtle")


class TestShapes:
    def test_enabled_models_and_edited_collections_are_read_once(self, ontos, catalog):
        ontos.add_model(SHAPES)
        ontos.add_model("<urn:a> <urn:b> <urn:c> .", "old.ttl", enabled=False)
        ontos.add_model('<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"/>', "terms.owl")
        ontos.add_collection("Team Shapes", SAMPLES / "extra-shapes.ttl")
        ontos.add_collection("ontos-dq-results-abc", "<urn:a> <urn:b> <urn:c> .")
        documents = catalog.shape_documents()
        assert [document.name for document in documents] == [
            "Ontos collection Team Shapes.ttl",
            "Ontos model sales-shapes.ttl",
            "Ontos model terms.owl.rdf",
        ]
        assert documents[1].text == SHAPES.read_text()
        assert catalog.shape_documents() == documents
        assert ontos.count() == 5

    def test_the_recorded_export_gets_its_blank_nodes_back(self, ontos, catalog):
        recorded = json.loads((RECORDINGS / "collections-export-skolemised.json").read_text())
        ontos.add_collection("Team", recorded["response"]["body"])
        assert isomorphic(turtle(catalog.shape_documents()[0].text), turtle(SHAPES.read_text()))

    def test_text_that_looks_like_a_skolem_iri_stays_text(self, ontos, catalog):
        text = r'[] <urn:p> "<urn:ontos:bnode:a:b>", "\"\\", "a\n\"<urn:ontos:bnode:a:b>\"" ; <urn:q> [ <urn:r> 1 ] .'
        ontos.add_collection("Team", text)
        assert isomorphic(turtle(catalog.shape_documents()[0].text), turtle(text))

    def test_refuses_to_go_on_when_the_list_of_models_may_be_cut(self, ontos, catalog):
        for number in range(101):
            ontos.add_model("", f"{number}.ttl", validate=False)
        with pytest.raises(InputError, match="100 or more uploaded models"):
            catalog.shape_documents()

    def test_a_model_replaced_while_reading_is_not_dropped(self, ontos, catalog):
        old = ontos.add_model(SAMPLES / "extra-shapes.ttl")
        ontos.before("/content", lambda: (ontos.add_model(SHAPES), ontos.knowledge.models.pop(old)))
        assert [document.text for document in catalog.shape_documents()] == [SHAPES.read_text()]

    def test_a_collection_that_cannot_be_exported_is_an_error(self, ontos, catalog):
        ontos.add_collection("Team", SHAPES)
        ontos.fail("/export", 404, times=None, body={"detail": "Failed to export collection: bad IRI"})
        with pytest.raises(ServiceError, match="Failed to export"):
            catalog.shape_documents()


class TestRebuilding:
    @BOTH_ROLES
    def test_the_sample_contract(self, ontos, catalog, role):
        key = ontos.add_contract(CUSTOMERS)
        ontos.use_role(role)
        (found,) = catalog.contracts(["Customers", key])
        (customers,) = found.schemas
        assert (found.id, found.ontos_id, found.version) == (key, key, "1.0.0")
        assert (customers.table, customers.iris) == ("customers_v1", (f"{EX}Customer",))
        assert {prop.column: prop.iris for prop in customers.properties} == {
            "Email Address": (f"{EX}email",),
            "address": (),
            "customer_id": (f"{EX}customerId",),
            "loyaltyTier": (),
        }
        assert [(server["environment"], server["catalog"]) for server in found.servers] == [
            ("dev", "dev"),
            ("prod", "main"),
        ]
        assert found.raw["customProperties"] == [{"property": "sourceId", "value": "urn:example:contract:customers"}]

    def test_keeps_what_ontos_keeps_as_odcs_spells_it(self, ontos, catalog):
        day = {"name": "day", "logicalType": "date", "physicalType": "DATE", "required": True, "description": "When"}
        day |= {"primaryKey": True, "primaryKeyPosition": 1, "partitioned": True, "partitionKeyPosition": 0}
        size = {"name": "size", "logicalType": "integer", "classification": "pii", "examples": [1, 2]}
        team = [{"username": "owner@example.com", "role": "owner"}]
        fields = {"team": team, "description": {"usage": "Reports"}, "dataProduct": "sales"}
        key = ontos.add_contract(contract("C", schema("s", None, size | {"minimum": 0}, day), **fields))
        ontos.contract(key)["tags"] = [{"fully_qualified_name": "default/gold", "tag_id": "1", "assigned_at": "now"}]
        properties = [day, size | {"logicalTypeOptions": {"minimum": 0}}]
        assert catalog.contracts([key])[0].raw == contract(
            "C",
            {"name": "s", "properties": properties},
            **fields | {"id": key, "apiVersion": "v3.1.0", "kind": "DataContract", "tags": ["gold"]},
        )

    def test_does_not_depend_on_row_order_or_time(self, ontos, client):
        key = ontos.add_contract(CUSTOMERS)
        before = json.dumps(OntosCatalog(client).contracts([key])[0].raw)
        stored = ontos.contract(key)
        stored["servers"].reverse()
        stored["schema"][0]["properties"].reverse()
        stored["updated"] = "2030-01-01T00:00:00+00:00"
        assert json.dumps(OntosCatalog(client).contracts([key])[0].raw) == before

    def test_a_removed_assignment_is_gone_though_the_contract_still_lists_it(self, ontos, catalog):
        key = ontos.add_contract(contract("C", schema("s"), authoritativeDefinitions=assigned("urn:old")))
        ontos.unlink("data_contract", key, "urn:old")
        assert catalog.contracts([key])[0].schemas[0].iris == ()

    def test_links_on_nested_properties(self, ontos, catalog):
        columns = [("home", "object"), ("lines", "array"), ("a", "string"), ("home.x", "string")]
        key = ontos.add_contract(contract("C", schema("s", None, *({"name": n, "logicalType": t} for n, t in columns))))
        for path in ("home.geo.zip", "lines.sku", "a.removed", "home.x"):
            ontos.link("data_contract_property", f"{key}#s#{path}", f"urn:{path}")
        a, home, dotted, lines = catalog.contracts([key])[0].schemas[0].properties
        assert [field.name for field in home.properties] == ["geo"]
        assert home.properties[0].properties[0].iris == ("urn:home.geo.zip",)
        assert lines.properties[0].iris == ("urn:lines.sku",)
        assert (a.properties, dotted.iris) == ((), ("urn:home.x",))

    @BOTH_ROLES
    def test_names_that_trouble_paths_and_queries(self, ontos, catalog, role):
        names = ["km/h", "a//b", "load", 'x"}> #?%20', "größe"]
        properties = [{"name": name, "authoritativeDefinitions": assigned(f"{EX}p{n}")} for n, name in enumerate(names)]
        ontos.add_contract(contract("Drop", schema("in/out#1", f"{EX}Load", *properties)))
        ontos.use_role(role)
        (found,) = catalog.assigned_to([f"{EX}Load"])
        assert {prop.name: prop.iris for prop in found.schemas[0].properties} == {
            name: (f"{EX}p{n}",) for n, name in enumerate(names)
        }

    def test_no_call_per_column_and_none_lost_to_the_row_cap(self, ontos, catalog):
        properties = [{"name": f"c{n}", "authoritativeDefinitions": assigned(f"urn:c{n}")} for n in range(1200)]
        key = ontos.add_contract(contract("Wide", schema("s", "urn:Wide", *properties)))
        assert all(prop.iris == (f"urn:{prop.name}",) for prop in catalog.contracts([key])[0].schemas[0].properties)
        assert ontos.count() == 5
        assert ids(catalog.assigned_to(["urn:Wide"])) == [key]
        assert ontos.count("query") == 2


RULE = {"name": "few", "type": "sql", "query": "SELECT COUNT({property}) FROM {object}", "mustBeLt": 5}
REBUILT = {"name": "few", "type": "sql", "query": RULE["query"], "mustBeLessThan": "5"}


class TestQualityRules:
    def test_the_export_places_each_rule(self, ontos, catalog):
        first, second = {"name": "a", "quality": [RULE]}, {"name": "b", "quality": [RULE | {"mustBeLt": 9}]}
        key = ontos.add_contract(contract("C", schema("s", None, first), schema("t", None, second)))
        rules = [each.properties[0].raw["quality"] for each in catalog.contracts([key])[0].schemas]
        assert rules == [[REBUILT], [REBUILT | {"mustBeLessThan": "9"}]]

    def test_without_the_export_a_rule_is_reported_and_not_guessed(self, ontos, catalog):
        schemas = schema("s", None, {"name": "a", "quality": [RULE]}), schema("t")
        (found,) = catalog.contracts([ontos.add_contract(contract("C", *schemas, id="c"))])
        assert not any(each.raw.get("quality") for each in found.schemas)
        unchecked = catalog.remarks_on(found).unchecked
        assert [(entry.schema, entry.source) for entry in unchecked] == [("s", "few"), ("t", "few")]
        assert "only its export says which table and column" in unchecked[0].reason
        assert ontos.count("/export") == 1

    def test_a_rule_on_the_only_schema_needs_no_export(self, ontos, catalog):
        key = ontos.add_contract(contract("C", schema("s"), qualityRules=[RULE], id="c"))
        assert catalog.contracts([key])[0].schemas[0].raw["quality"] == [REBUILT]


class TestFindingByName:
    @pytest.mark.parametrize("role", ["publisher", "admin"])
    def test_a_name_means_the_version_in_force_for_every_caller(self, ontos, catalog, role):
        first = ontos.add_contract(CUSTOMERS, status="deprecated")
        second, draft = ontos.clone_contract(first, "2.0.0", "active"), ontos.clone_contract(first, "3.0.0")
        ontos.use_role(role)
        assert ids(catalog.contracts(["Customers", "Customers@3.0.0", first.upper()])) == [second, draft, first]

    def test_a_draft_that_the_list_hides(self, ontos, catalog):
        key = ontos.add_contract(SAMPLES / "orders.odcs.yaml")
        assert ids(catalog.contracts(["Orders"])) == [key]

    def test_two_contracts_of_one_name(self, ontos, catalog):
        first, second = ontos.add_contract(CUSTOMERS), ontos.add_contract(CUSTOMERS)
        with pytest.raises(InputError, match="ambiguous") as error:
            catalog.contracts(["Customers"])
        assert first in str(error.value)
        assert second in str(error.value)

    @pytest.mark.parametrize(
        ("reference", "words"),
        [
            ("customer", "no contract named 'customer'.*Did you mean 'Customers'"),
            ("Customers@9", "no contract named"),
            ("Gone", "not retired"),
            ("../count", "no contract named"),
            ("00000000-0000-0000-0000-000000000000", "no contract with the id"),
        ],
    )
    def test_an_unknown_contract(self, ontos, catalog, reference, words):
        ontos.add_contract(CUSTOMERS)
        ontos.add_contract(CUSTOMERS, name="Gone", status="retired")
        with pytest.raises(InputError, match=words):
            catalog.contracts([reference])

    def test_past_the_cap_of_the_list(self, ontos, client):
        early = [ontos.add_contract(contract(f"C{n}")) for n in range(105)]
        unlinked = ontos.add_contract(contract("Unlinked"))
        ontos.knowledge.rebuild()
        newer, late = ontos.clone_contract(early[0], "2.0.0", "active"), ontos.add_contract(CUSTOMERS)
        ontos.add_contract(CUSTOMERS, name="C1")
        assert ids(OntosCatalog(client).contracts(["C0", "Customers", "Unlinked"])) == [newer, late, unlinked]
        with pytest.raises(InputError, match="ambiguous"):
            OntosCatalog(client).contracts(["C1"])
        ontos.use_role("reader")
        assert ids(OntosCatalog(client).assigned_to([f"{EX}Customer"]))[-1] == late
        with pytest.raises(InputError, match="lists only 100 of its 109"):
            OntosCatalog(client).contracts(["Customers"])


class TestFindingByClass:
    @BOTH_ROLES
    def test_follows_links_that_still_lead_to_a_schema(self, ontos, catalog, role):
        own = ontos.add_contract(contract("A", schema("s", f"{EX}X")))
        inherited = ontos.add_contract(contract("B", schema("s"), authoritativeDefinitions=assigned(f"{EX}X")))
        overruled = contract("C", schema("s", f"{EX}Y"), authoritativeDefinitions=assigned(f"{EX}X"))
        ontos.link("data_contract_schema", f"{ontos.add_contract(overruled)}#removed", f"{EX}X")
        ontos.delete_contract(ontos.add_contract(contract("D", schema("s", f"{EX}X"))))
        ontos.add_contract(contract("E", schema("s", f"{EX}X"), status="retired"))
        ontos.link("data_product", "p", f"{EX}X")
        ontos.use_role(role)
        assert ids(catalog.assigned_to([f"{EX}X"])) == [own, inherited]

    def test_one_version_of_a_family(self, ontos, client):
        first = ontos.add_contract(contract("A", schema("s", "urn:X")))
        second = ontos.clone_contract(first, "2.0.0")
        assert ids(OntosCatalog(client).assigned_to(["urn:X"])) == [first]
        ontos.contract(second)["status"] = "active"
        with pytest.raises(InputError, match=r"A 2\.0\.0 has no semantic assignments"):
            OntosCatalog(client).assigned_to(["urn:X"])
        ontos.link("data_contract_schema", f"{second}#s", "urn:Y")
        assert OntosCatalog(client).assigned_to(["urn:X"]) == []
        ontos.link("data_contract_schema", f"{second}#s", "urn:X")
        assert ids(OntosCatalog(client).assigned_to(["urn:X"])) == [second]

    def test_a_table_linked_directly(self, ontos, catalog):
        ontos.link("uc_table", "main.crm.leads", "urn:X")
        for column in ("main.crm.leads.mail", "Main.CRM.leads.home.zip", "main.crm.leads_old.mail"):
            ontos.link("uc_column", column, "urn:p")
        (found,) = catalog.assigned_to(["urn:X"])
        (leads,) = found.schemas
        assert (found.id, found.ontos_id, leads.table, leads.iris) == (
            "uc:main.crm.leads",
            None,
            "main.crm.leads",
            ("urn:X",),
        )
        home, mail = leads.properties
        assert (mail.column, mail.type, mail.iris) == ("mail", None, ("urn:p",))
        assert home.properties[0].iris == ("urn:p",)

    def test_a_linked_table_is_never_dropped_in_silence(self, ontos, client):
        ontos.link("uc_table", "leads", "urn:X")
        with pytest.raises(InputError, match=r"'leads', which is not catalog\.schema\.table"):
            OntosCatalog(client).assigned_to(["urn:X"])
        ontos.use_role("reader")
        with pytest.raises(MissingPermission, match="Read/Write on the feature 'semantic-models'"):
            OntosCatalog(client).assigned_to(["urn:X"])
