"""Asks acryl-datahub. Runs in an environment of its own: one JSON request per line in, one JSON answer per line out."""

import json
import sys

from datahub.emitter.aspect import ASPECT_MAP
from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.source.odcs.odcs_source import ODCSSource
from datahub.metadata.schema_classes import KEY_ASPECTS
from datahub.metadata.urns import Urn


def ingest(**recipe):
    """What the ``odcs`` source writes, as ``[urn, aspect name, aspect]``, in the spelling of the REST API."""
    units = ODCSSource.create(recipe, PipelineContext(run_id="oracle")).get_workunits()
    proposals = (unit.metadata for unit in units)
    return [[each.entityUrn, each.aspectName, pre_json_transform(each.aspect.to_obj())] for each in proposals]


def faults(proposals):
    """What the schema classes object to. They drop unknown fields silently, so each aspect must also read back."""
    return [f"{urn} {name}: {fault}" for urn, name, aspect in proposals if (fault := _fault(urn, name, aspect))]


def _fault(urn, name, aspect):
    try:
        entity = Urn.from_string(urn).entity_type
        parsed = ASPECT_MAP[name].from_obj(post_json_transform(aspect))
    except Exception as error:
        return repr(error)[:500]
    if name not in (KEY_ASPECTS[entity].ASPECT_NAME, *KEY_ASPECTS[entity].ASPECT_INFO["entityAspects"]):
        return f"not an aspect of {entity}"
    return None if parsed.validate() and _within(aspect, pre_json_transform(parsed.to_obj())) else "does not read back"


def _within(sent, read):
    if isinstance(sent, dict):
        return all(key in read and _within(value, read[key]) for key, value in sent.items())
    return all(map(_within, sent, read)) if isinstance(sent, list) else sent == read


if __name__ == "__main__":
    for line in sys.stdin:
        function, arguments = json.loads(line)
        print(json.dumps({"ingest": ingest, "faults": faults}[function](**arguments)), flush=True)
