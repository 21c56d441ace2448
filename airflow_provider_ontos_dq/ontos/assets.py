"""Reads the tables that Ontos keeps as assets, which is what a class's page offers to link."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import NotCheckable
from .assignments import ASSET, COLUMN, TABLE, Assignments, Entity, Links
from .client import OntosClient, Row
from .errors import MissingPermission, NotFound

_PLATFORMS = ("", "databricks", "unity catalog", "unity_catalog")


class NoTable(NotCheckable):
    """What is linked to a class is no table in Databricks, or is gone, so no load goes unchecked."""


@dataclass(frozen=True)
class TableAsset:
    id: str
    table: str
    """``catalog.schema.table``, in lower case."""
    retired: bool


def read_asset(client: OntosClient, asset_id: str) -> Row:
    """Return an asset. Raises `NotCheckable` if it is gone, or hidden from the role."""
    try:
        return client.asset(asset_id)
    except NotFound as error:
        raise NoTable("The asset has been deleted. Remove the link on the class's page.") from error
    except MissingPermission as error:
        raise NotCheckable(
            "The role may not read this asset. Grant it Read/Write on the feature 'assets', under Settings, Roles."
        ) from error


def table_asset(client: OntosClient, asset: Row) -> TableAsset:
    """Return the table that an asset is, or is a column of. Raises `NotCheckable` if there is none to check."""
    kind, platform = asset.get("asset_type_name") or "asset", asset.get("platform") or ""
    if kind == "Column":
        parents = client.column_relationships(target_id=asset["id"])
        if not parents:
            raise NotCheckable("The column belongs to no table in Ontos. Add it to its table's asset.")
        return table_asset(client, read_asset(client, parents[0]["source_id"]))
    if kind not in ("Table", "View"):
        raise NoTable(f"It is a {kind}, not a table. To check its tables, link them to the class.")
    retired = asset.get("status") in ("retired", "archived")
    table = (asset.get("location") or "").strip().lower()
    if platform.lower() not in _PLATFORMS and not retired:
        raise NoTable(f"It is on {platform}, and only tables in Databricks are checked.")
    if not is_table_name(table) and not retired:
        raise NotCheckable(f"Its location, {table!r}, is not catalog.schema.table. Edit the asset in Ontos.")
    return TableAsset(asset["id"], table, retired)


def is_table_name(name: str) -> bool:
    parts = name.split(".")
    return len(parts) == 3 and all(parts) and "/" not in name


def asset_links(client: OntosClient, assignments: Assignments, asset: TableAsset) -> Links:
    """Return the links of an asset and of its columns, as if they were on the table in Unity Catalog."""
    places = {asset.id: Entity(TABLE, asset.table)}
    for row in client.column_relationships(source_id=asset.id):
        places[row["target_id"]] = Entity(COLUMN, f"{asset.table}.{row['target_name']}")
    found = assignments.of_entities([Entity(ASSET, asset_id) for asset_id in places])
    return {places[entity.id]: iris for entity, iris in found.items()}
