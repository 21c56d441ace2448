"""The double answers as the recorded Ontos did."""

import json
import re

import pytest
import requests
import yaml
from rdflib import BNode, Graph, URIRef
from rdflib.compare import isomorphic

from tests.doubles.ontos import RECORDINGS, SAMPLES, OntosDouble

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
STAMPS = {"created", "updated", "createdAt", "updatedAt", "created_at", "updated_at", "startTime", "timestamp"}
NOT_MODELLED = {"created_by", "updated_by", "display_name", "concept_count"}
LINEAGE = ("id", "name", "version", "status", "versionFamilyId", "parentContractId")
CUSTOMERS = "c61b6d6a-b1b5-462e-96ed-67d8b8708008"

# Each is played in order against a new double. The words after a colon say what is compared, where not everything is.
SCENES = {
    "errors": "error-unknown-api-get error-unknown-api-post error-missing-api-prefix error-forbidden-no-role "
    "error-no-identity system-version user-permissions",
    "models": "models-upload models-content models-list:uploaded models-content-404 models-put-not-allowed "
    "models-upload-bad-turtle:status models-upload-jsonld-rejected:status models-upload-duplicate-name "
    "models-refresh-graph sparql-403 sparql-construct-fails:status sparql-forbidden-word-in-iri",
    "collections": "collections-create-shapes collections-import-shapes models-refresh-graph "
    "collections-export-skolemised:graph models-content-404-for-collection",
    "contracts": "contracts-upload contracts-import-json contracts-get contracts-get-draft-by-id contracts-get-404 "
    "contracts-count contracts-list-admin contracts-list-non-admin contracts-export-500-custom-properties "
    "contracts-export-unknown-id contracts-clone:status contracts-versions links-by-schema-after-clone",
    "links": "contracts-upload contracts-import-json links-by-contract links-by-schema links-by-property "
    "links-by-nested-property links-create links-create-uc-table links-create-uc-column links-by-uc-column "
    "links-create-bad-type links-create-no-trailing-slash links-by-iri-query-form links-by-iri-collapsed-slashes "
    "sparql-all-assignments:rows sparql-assignments-of-contract",
    "lifecycle": "contracts-import-json lifecycle-change-status-403 lifecycle-change-status-invalid "
    "lifecycle-change-status",
    "quality": "quality-summary-empty quality-create quality-create-same-body-again quality-update quality-delete "
    "quality-delete-404 quality-403 quality-bad-dimension quality-description-too-long quality-path-body-mismatch "
    "quality-list-limit-422 quality-unknown-contract-accepted quality-schema-type-rejected quality-concept-iri-405",
    "notes": "richtext-create richtext-list richtext-update richtext-delete richtext-query-form-get "
    "richtext-query-form-post richtext-concept-type-rejected weblink-create weblink-list weblink-update",
    "merged": "merged-create-note merged-create-link merged-get",
    "results": "models-upload results-collection-get-404 results-import-no-collection results-collection-create "
    "results-collection-create-exists results-import results-export:graph results-neighbors-class:verdicts "
    "results-import-again results-neighbors-after-second-import:verdicts collections-import-truncated "
    "results-import-read-only-collection results-collection-delete results-collection-delete-404",
    "ui": "ui-create ui-add-rule ui-get ui-export:export ui-status-proposed ui-status-approved ui-status-active "
    "ui-versions-hidden ui-schemas ui-add-foreign-key ui-foreign-keys ui-export-foreign-key:export ui-clone:status "
    "ui-get-clone ui-versions-of-clone ui-version-history:lineage ui-lifecycle-absent",
    "assets": "assets-create-table assets-create-column assets-relate:status assets-get-403 assets-get assets-get-404 "
    "assets-columns assets-table-of-column assets-quality-create assets-note-rejected",
}
ROLES = {"user in the admins group": "admin", "service principal with a custom role": "publisher"}
ROLES["service principal with a custom role, Read/Write on contracts"] = "promoter"
ROLES["user with Read/Write on contracts and assets"] = "modeller"


def recording(name):
    return json.loads((RECORDINGS / f"{name}.json").read_text())


class Player:
    """Sends recorded requests, with the double's own ids in place of the recorded ones."""

    def __init__(self, ontos):
        self.ontos = ontos
        self.ids = {}

    def play(self, name):
        text = (RECORDINGS / f"{name}.json").read_text()
        exchange = json.loads(self.translate(text))
        request, caller = exchange["request"], exchange["caller"]
        self.ontos.use_role(ROLES.get(caller, "reader" if "Consumer" in caller else "none"))
        self.ontos.turns_away = "no-identity"
        headers = {} if name == "error-no-identity" else {"Authorization": f"Bearer {self.ontos.token}"}
        body = request.get("body")
        if request.get("content_type") == "multipart/form-data":
            options = {"files": {"file": (body["file"]["filename"], body["file"]["content"])}}
        else:
            options = {"json": body}
        answer = requests.request(request["method"], self.ontos.url + request["path"], headers=headers, **options)
        recorded = exchange["response"]
        made = answer.json() if answer.text and "json" in answer.headers["Content-Type"] else answer.text
        if request["method"] == "POST" and isinstance(made, dict) and "id" in made.get("model", made):
            self.ids[recorded["body"].get("model", recorded["body"])["id"]] = made.get("model", made)["id"]
        if request["path"].endswith("/schemas"):
            self.ids |= {old["id"]: new["id"] for old, new in zip(recorded["body"], made, strict=True)}
        return answer, made, json.loads(self.translate(text))["response"]

    def translate(self, text):
        return UUID.sub(lambda match: self.ids.get(match[0], match[0]), text)


def comparable(value):
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "loc" in value:
        return value["type"], value["loc"]
    link_id = {"id"} if {"iri", "entity_id"} <= value.keys() else set()
    return {key: None if key in STAMPS | NOT_MODELLED | link_id else comparable(item) for key, item in value.items()}


def unskolemised(text):
    graph = Graph()
    for triple in Graph().parse(data=text, format="turtle"):
        graph.add(tuple(BNode(n) if isinstance(n, URIRef) and "urn:ontos:bnode:" in n else n for n in triple))
    return graph


def rules_and_keys(export):
    return {
        (schema["name"], element["name"]): (element.get("quality", []), element.get("relationships"))
        for schema in yaml.safe_load(export)["schema"]
        for element in (schema, *schema["properties"])
    }


VIEWS = {
    "export": rules_and_keys,
    "lineage": lambda body: [body[which][key] for which in ("current", "parent") for key in LINEAGE],
    "": comparable,
    "status": lambda body: None,
    "uploaded": lambda body: comparable([row for row in body["semantic_models"] if row["id"][:5] != "file-"]),
    "rows": lambda body: sorted(body, key=json.dumps),
    "verdicts": lambda body: sorted((row for row in body if "dataQuality" in row["predicate"]), key=json.dumps),
}


@pytest.mark.parametrize("scene", SCENES)
def test_answers_as_recorded(scene):
    with OntosDouble() as ontos:
        player = Player(ontos)
        for step in SCENES[scene].split():
            name, _, view = step.partition(":")
            answer, body, recorded = player.play(name)
            assert (answer.status_code, answer.headers["Content-Type"]) == (
                recorded["status"],
                recorded["content_type"],
            ), name
            if view == "graph":
                assert body.count("urn:ontos:bnode:") == recorded["body"].count("urn:ontos:bnode:"), name
                assert isomorphic(unskolemised(body), unskolemised(recorded["body"])), name
            else:
                assert VIEWS[view](body) == VIEWS[view](recorded["body"]), name


@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("quality-summary", [("conformity", 75.0), ("completeness", 100.0)]),
        ("quality-summary-tie", [("conformity", 75.0), ("conformity", 10.0), ("completeness", 100.0)]),
    ],
)
def test_sums_up_quality_as_recorded(name, items):
    with OntosDouble() as ontos:
        for dimension, score in items:
            fields = recording("quality-create")["request"]["body"] | {"dimension": dimension, "score_percent": score}
            ontos.attachments.add("quality-items", fields)
        assert ontos.summary(CUSTOMERS) == recording(name)["response"]["body"]


def test_exports_rules_as_recorded():
    with OntosDouble() as ontos:
        contract = ontos.add_contract(SAMPLES / "customers.odcs.yaml", id=CUSTOMERS)
        exported = ontos.contracts.export(None, contract).body
    assert rules_and_keys(exported) == rules_and_keys(recording("contracts-export-odcs")["response"]["body"])
