"""One schema of a contract as a logical dataset, and the physical table behind it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from ..compiler.catalog import source_id
from ..compiler.odcs.read.loader import is_true
from ..model.plan import Plan, TablePlan
from ..sql.types import name_parts
from .descriptions import dataset_description, field_description
from .elements import Element, Field, entries, fields, listed, text
from .options import DataHubOptions
from .urns import ODCS_PLATFORM, Aspect, Json, dataset_urn, field_urn, owner_urn, present, tag_urn

ACTOR = "urn:li:corpuser:datahub"
_NO_STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}
_PROVENANCE = ("version", "apiVersion", "status", "domain", "dataProduct", "tenant")
_SPELLINGS = {
    "String": "string text varchar char uuid",
    "Number": "integer int bigint smallint long number numeric decimal double float",
    "Boolean": "boolean bool",
    "Date": "date",
    "Time": "timestamp timestamp_tz timestamp_ntz datetime time",
    "Record": "object record struct json variant",
    "Array": "array list vector",
    "Map": "map",
    "Bytes": "bytes binary",
    "Enum": "enum",
}
_TYPES = {spelling: kind for kind, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_ROLES = {
    **dict.fromkeys(("business_owner", "businessOwner"), "BUSINESS_OWNER"),
    **dict.fromkeys(("steward", "data_steward", "dataSteward"), "DATA_STEWARD"),
}
# A server's type, to DataHub's platform and the server's keys that go before a table's name.
_PLATFORMS = {
    "databricks": ("databricks", "catalog schema"),
    "trino": ("trino", "catalog schema"),
    "postgres": ("postgres", "database schema"),
    "postgresql": ("postgres", "database schema"),
    "redshift": ("redshift", "database schema"),
    "snowflake": ("snowflake", "database schema"),
    "sqlserver": ("mssql", "database schema"),
    "bigquery": ("bigquery", "project dataset"),
    "mysql": ("mysql", "database"),
    "glue": ("glue", "database"),
    "oracle": ("oracle", "schema"),
}
_LINK = re.compile(r'(https?|ftp|mailto):[^\s\x00-\x1f\x7f-\x9f"<>\\^`{|}]+', re.IGNORECASE)


class Dataset:
    def __init__(self, plan: Plan, table: TablePlan, options: DataHubOptions) -> None:
        contract = plan.contract(table.contract)
        self.file_name = plan.file_names.get(contract.id, "")
        self.contract, self.table, self.options = contract, table, options
        self.document: Element = contract.document or {}
        self.schema: Element = next(
            (schema for schema in entries(self.document, "schema") if text(schema, "name") == table.schema), {}
        )
        original = None if contract.from_file else source_id(self.document)
        self.contract_id = original or text(self.document, "id") or contract.id
        """The id that the contract's author gave it, where that is known. Ontos replaces it."""
        self.env = options.env_for(plan.environment)
        self.urn = dataset_urn("odcs", options.dataset_name(self.contract_id, table.schema, contract.version), self.env)
        self.compiled = not any(check.constraint == "dq:shapes" for check in table.checks)
        """False when the shapes could not be read. The plan then holds none of the table's checks."""
        self.fields = list(fields(self.schema))
        self.physical_name, self.physical_urn = self._physical()

    def aspects(self) -> Iterator[Aspect]:
        copied = self.document if self.options.copy_contract_metadata else {}
        tags = self._tags(copied, self.schema)
        own = {
            "datasetProperties": self._properties(),
            "status": {"removed": False},
            "schemaMetadata": self.schema_metadata(self.fields, self.options.tag_prefix),
            "globalTags": tags,
            "ownership": _ownership(copied),
            "institutionalMemory": self._links(),
            "deprecation": self._deprecation(self.schema),
        }
        yield from (Aspect(self.urn, name, value) for name, value in own.items() if value)
        for field in self.fields:
            if deprecation := self._deprecation(field.element):
                yield Aspect(field_urn(self.urn, field.path), "deprecation", deprecation)
        # A tag that is only referred to has no page.
        used = self._tags(copied, self.schema, *(field.element for field in self.fields)) or {"tags": []}
        for urn in (entry["tag"] for entry in used["tags"]):
            yield Aspect(urn, "tagKey", {"name": urn.removeprefix("urn:li:tag:")})

    def unmapped_types(self) -> list[str]:
        declared = (
            (field, text(field.element, "logicalType") or text(field.element, "physicalType")) for field in self.fields
        )
        return [f"{field.path} ({name})" for field, name in declared if name and _kind(field.element) == "Null"]

    def schema_metadata(self, columns: Iterable[Field], tag_prefix: str) -> Json | None:
        described = [_schema_field(column, tag_prefix) for column in columns]
        if not described:
            return None
        return {
            "schemaName": self.table.schema,
            "platform": ODCS_PLATFORM,
            "version": 0,
            "created": _NO_STAMP,
            "lastModified": _NO_STAMP,
            "hash": "",
            "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
            "fields": described,
        }

    def _physical(self) -> tuple[str | None, str | None]:
        """Return the checked table's full name and its URN, if the contract's server says enough to tell."""
        server = self.contract.server or {}
        if (known := _PLATFORMS.get(text(server, "type").strip().lower())) is None:
            return None, None
        platform, keys = known
        parts = name_parts(self.table.table)
        written_in_full = len(parts) > 1 and self.table.table == text(self.schema, "physicalName")
        above = [] if written_in_full else [text(server, key) for key in keys.split()]
        parts = above[: max(0, len(above) + 1 - len(parts))] + parts
        if not all(parts) or any("${" in part for part in parts):
            return None, None
        name = ".".join(parts).lower() if platform in ("snowflake", "glue") else ".".join(parts)
        placed = ".".join(filter(None, (self.options.platform_instance, name)))
        return name, dataset_urn(platform, placed, self.options.physical_env or self.env)

    def _properties(self) -> Json:
        owners = (self.schema, *(field.element for field in self.fields))
        provenance = {
            "id": self.contract_id,
            "schemaName": self.table.schema,
            "sourceFile": self.file_name,
            "qualityRuleCount": str(sum(len(entries(owner, "quality")) for owner in owners)),
            "physicalName": text(self.schema, "physicalName"),
            **{key: text(self.document, key) for key in _PROVENANCE},
        }
        return present(
            name=" — ".join(filter(None, (text(self.document, "name"), self.table.schema))),
            description=dataset_description(self.document, self.schema) or None,
            customProperties={f"odcs.{key}": value for key, value in provenance.items() if value},
            tags=[],
        )

    def _tags(self, *elements: Element) -> Json | None:
        return _global_tags(elements, self.options.tag_prefix)

    def _links(self) -> Json | None:
        labels: dict[str, str] = {}
        for owner in (self.document, self.schema, *(field.element for field in self.fields)):
            for entry in entries(owner, "authoritativeDefinitions"):
                labels.setdefault(text(entry, "url"), text(entry, "type") or "ODCS authoritative definition")
        # One link that DataHub cannot parse would make it refuse them all.
        links = [
            {"url": url, "description": label, "createStamp": {"time": 0, "actor": ACTOR}}
            for url, label in labels.items()
            if _LINK.fullmatch(url)
        ]
        return {"elements": links} if links else None

    def _deprecation(self, element: Element) -> Json | None:
        if not isinstance(flag := element.get("deprecated"), bool):
            return None
        note = f"Marked deprecated in ODCS contract {self.contract_id}" if flag else ""
        return {"deprecated": flag, "note": note, "actor": ACTOR}


def _kind(field: Element) -> str:
    spellings = (text(field, key).strip().lower() for key in ("logicalType", "physicalType"))
    return next((_TYPES[spelling] for spelling in spellings if spelling in _TYPES), "Null")


def _schema_field(field: Field, tag_prefix: str) -> Json:
    element = field.element
    return present(
        fieldPath=field.path,
        type={"type": {f"com.linkedin.schema.{_kind(element)}Type": {}}},
        nativeDataType=text(element, "physicalType") or text(element, "logicalType") or "unknown",
        description=field_description(element) or None,
        nullable=not is_true(element.get("required")),
        isPartOfKey=is_true(element.get("primaryKey")),
        globalTags=_global_tags([element], tag_prefix),
        recursive=False,
    )


def _global_tags(elements: Iterable[Element], prefix: str) -> Json | None:
    tags = (tag for element in elements for tag in listed(element, "tags") if tag and isinstance(tag, str))
    urns = dict.fromkeys(tag_urn(prefix + tag) for tag in tags)
    return {"tags": [{"tag": urn} for urn in urns]} if urns else None


def _ownership(contract: Element) -> Json | None:
    team = contract.get("team")
    members = entries(team, "members") if isinstance(team, Mapping) else entries(contract, "team")
    owners = dict.fromkeys(
        (owner_urn(name), _ROLES.get(text(member, "role").strip(), "TECHNICAL_OWNER"))
        for member in members
        if (name := text(member, "username") or text(member, "name")) and not member.get("dateOut")
    )
    if not owners:
        return None
    return {
        "owners": [{"owner": urn, "type": kind} for urn, kind in owners],
        "ownerTypes": {},
        "lastModified": _NO_STAMP,
    }
