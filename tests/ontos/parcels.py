"""A contract of two tables, as people make one in Ontos's UI, and rows for it."""

import copy
from datetime import date

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.odcs.read.model import SEMANTIC_ASSIGNMENT
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.ontos.catalog import OntosCatalog

POST = "https://example.com/post#"
SHAPES = f"""@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix : <{POST}> .
:ParcelShape a sh:NodeShape ; sh:targetClass :Parcel ; sh:property [ sh:path :recipient ; sh:minLength 2 ] .
"""
ROWS = {
    "parcels": {
        "parcel_id": ["p1", "p2", "p2", "p4"],
        "recipient": ["ann@example.com", "call me", None, ""],
        "size": ["S", "XXL", "M", None],
        "grams": [0, 500, 31_000, None],
        "sent_on": [date(2026, 1, 2)] * 4,
    },
    "scans": {"parcel_id": ["p1", "p9", None], "depot": ["north", None, None]},
}


def assigned(name):
    return {"authoritativeDefinitions": [{"url": POST + name, "type": SEMANTIC_ASSIGNMENT}]}


def parcels(**columns):
    """``columns`` adds keys to the columns of the first table."""
    types = {"parcel_id": "string", "recipient": "string", "size": "string", "grams": "integer", "sent_on": "date"}
    columns = copy.deepcopy(columns)
    columns["recipient"] = assigned("recipient") | columns.get("recipient", {})
    first = [{"name": name, "logicalType": kind, **columns.get(name, {})} for name, kind in types.items()]
    second = [{"name": name, "logicalType": "string"} for name in ("parcel_id", "depot")]
    return {
        "name": "Parcels",
        "version": "1.0.0",
        "status": "active",
        "schema": [
            {"name": "parcels", "physicalName": "main.post.parcels_v2", "properties": first, **assigned("Parcel")},
            {"name": "scans", "physicalName": "main.post.scans", "properties": second},
        ],
    }


def compiled(client, **request):
    return compile_plan(CompileRequest(**{"allow_unreached": True, **request}), OntosCatalog(client))
