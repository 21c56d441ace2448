"""Contracts, their versions and their lifecycle."""

import copy
from uuid import uuid4

import yaml

from .odcs_import import assignments, exported_rule, kept_contract, pick, placed_rules
from .routing import WRITE, Refusal, Reply, now, route

FEATURE = "data-contracts"
MOVES = {
    "draft": ["proposed", "deprecated"],
    "proposed": ["draft", "under_review", "approved", "deprecated"],
    "under_review": ["draft", "approved", "deprecated"],
    "approved": ["active", "draft", "deprecated"],
    "active": ["deprecated"],
    "deprecated": ["retired", "active"],
}
SUMMARY = "id name version status owner_team_id owner_team_name project_id project_name kind apiVersion tenant domain "
SUMMARY += "domainId data_product description tags created updated publication_scope published_at published_by"


class Contracts:
    def __init__(self, knowledge):
        self.knowledge = knowledge
        self.rows = {}
        self.lineage = {}
        self.rules = {}
        self.admin = False
        knowledge.current_contract_names = lambda: {key: row["name"] for key, row in self.rows.items()}

    def add(self, odcs):
        key = str(uuid4())
        self.rows[key], self.rules[key] = kept_contract(odcs, key, now()), placed_rules(odcs)
        self.lineage[key] = {"versionFamilyId": key} | pick({}, "parentContractId baseName changeSummary draftOwnerId")
        owners = [("data_contract", key, odcs)]
        for schema in odcs.get("schema", []):
            owners.append(("data_contract_schema", f"{key}#{schema['name']}", schema))
            for prop in schema.get("properties", []):
                owners.append(("data_contract_property", f"{key}#{schema['name']}#{prop['name']}", prop))
        for entity_type, entity_id, element in owners:
            for iri in assignments(element):
                self.knowledge.add_link(entity_type, entity_id, iri)
        return self.rows[key]

    def clone(self, parent, version, summary=None):
        """Copies no semantic links."""
        key, source = str(uuid4()), self.row(parent)
        self.rows[key] = copy.deepcopy(source) | {"id": key, "version": version, "status": "draft", "created": now()}
        self.rules[key] = self.rules[parent]
        lineage = {"parentContractId": parent, "baseName": source["name"], "changeSummary": summary}
        self.lineage[key] = self.lineage[parent] | lineage
        return self.rows[key]

    def row(self, key):
        if key not in self.rows:
            raise Refusal(404, "Contract not found")
        return self.rows[key]

    def family(self, key):
        return self.lineage[key]["versionFamilyId"]

    @route("GET", "/data-contracts", FEATURE)
    def summaries(self, request):
        ranks = ["draft", "proposed", "under_review", "approved"] * self.admin + ["active", "deprecated"]
        rows = [row for row in list(self.rows.values())[:100] if self.admin or row["status"] in ranks]
        families = {}
        for row in rows:
            families.setdefault(self.family(row["id"]), []).append(row)
        history = request.query.get("include_history") == "true"
        if not history:
            ranks.append("retired")
            rows = [min(rows[::-1], key=lambda row: ranks.index(row["status"])) for rows in families.values()]
        return [
            pick(row, SUMMARY)
            | self.lineage[row["id"]]
            | {"schemaObjectCount": len(row["schema"])}
            | {"versionCount": None if history else len(families[self.family(row["id"])])}
            for row in rows
        ]

    @route("GET", "/data-contracts/count", FEATURE)
    def count(self, request):
        return {"count": len(self.rows)}

    @route("GET", "/data-contracts/{key}", FEATURE)
    def get(self, request, key):
        return self.row(key)

    @route("GET", "/data-contracts/{key}/versions", FEATURE)
    def versions(self, request, key):
        self.row(key)
        return [
            pick(row, "id name version status")
            | self.lineage[row["id"]]
            | {"publicationScope": "none", "createdAt": row["created"], "updatedAt": row["updated"]}
            for row in reversed(self.rows.values())
            if self.family(row["id"]) == self.family(key)
        ]

    @route("GET", "/data-contracts/{key}/odcs/export", FEATURE)
    def export(self, request, key):
        """Only the part of the export that says where each quality rule belongs."""
        if key not in self.rows or self.rows[key]["customProperties"]:
            raise Refusal(500, "Failed to list versions")

        def quality(*owner):
            return [exported_rule(rule) for *place, rule in self.rules[key] if tuple(place) == owner]

        schemas = [
            {
                "name": schema["name"],
                "quality": quality(schema["name"], None),
                "properties": [
                    {"name": prop["name"], "quality": quality(schema["name"], prop["name"])}
                    for prop in schema["properties"]
                ],
            }
            for schema in self.rows[key]["schema"]
        ]
        return Reply(200, yaml.safe_dump({"id": key, "schema": schemas}), "application/x-yaml")

    @route("POST", "/data-contracts/upload", FEATURE, WRITE)
    def upload(self, request):
        return self.add(yaml.safe_load(request.file[1]))

    @route("POST", "/data-contracts/odcs/import", FEATURE, WRITE)
    def import_json(self, request):
        return self.add(request.json)

    @route("POST", "/data-contracts/{key}/clone", FEATURE, WRITE)
    def post_clone(self, request, key):
        return Reply(201, self.clone(key, request.json["new_version"], request.json.get("change_summary")))

    @route("DELETE", "/data-contracts/{key}", FEATURE, WRITE)
    def delete(self, request, key):
        """The contract's semantic links stay behind."""
        del self.rows[self.row(key)["id"]]
        return Reply(204)

    @route("POST", "/data-contracts/{key}/change-status", FEATURE, WRITE)
    def change_status(self, request, key):
        row, new = self.row(key), request.json["new_status"].lower()
        old = row["status"]
        if new not in MOVES.get(old, []):
            raise Refusal(400, f"Invalid status transition from {old} to {new}")
        row.update(status=new, updated=now())
        return {"status": new, "from": old, "to": new}
