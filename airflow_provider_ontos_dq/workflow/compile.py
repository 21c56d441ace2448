"""Compiles shapes and contracts to a plan, and stores the plan."""

from __future__ import annotations

import json
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from .. import __version__
from ..errors import NotStored, OntosDqError
from ..model.codec import dump_document
from ..model.plan import Plan
from ..store.base import Store
from ..store.layout import last_plan_path, plan_origin_path, plan_path

if TYPE_CHECKING:
    from ..compiler.build import HadShapes, Shapes
    from ..compiler.request import CompileRequest
    from ..ontos.client import OntosClient

log = logging.getLogger(__name__)


def compile_request(
    request: CompileRequest,
    ontos: OntosClient | None = None,
    had_shapes: HadShapes | None = None,
    shapes: Shapes | None = None,
) -> Plan:
    """Compile the files of a request and, given a client, the shapes and contracts in Ontos."""
    from ..compiler.build import compile_plan

    if ontos is None:
        from ..ontos.rules.translating import OntosExports

        return compile_plan(request, OntosExports(), had_shapes, shapes)
    from ..ontos.catalog import OntosCatalog

    return compile_plan(request, OntosCatalog(ontos), had_shapes, shapes)


def save_plan(store: Store, plan: Plan, ontos_url: str | None = None) -> bool:
    """Store a plan, and beside it the address of the Ontos that it came from, which the report's page links to.

    Returns False if the address could not be stored.
    """
    store.save_plan(plan)
    if ontos_url:
        try:
            store.write(plan_origin_path(plan.id), dump_document({"url": ontos_url}).encode())
        except (OntosDqError, OSError) as error:
            log.warning("The pages of plan %s will have no links to Ontos. %s", plan.id, error)
            return False
    return True


def save_last_plan(store: Store, selection_hash: str, plan: Plan, ontos_url: str | None) -> None:
    """Store a selection's newest plan, and note it, so that a later failure to compile can be published on its tables.

    Nothing is written if this version noted the same plan last time, and the stored plan is sound.
    """
    path, noted = last_plan_path(selection_hash), {"plan": plan.id}
    complete = dump_document({**noted, "ontos": ontos_url, "version": __version__}).encode()
    with suppress(NotStored):
        if store.read(path) == complete and store.read(plan_path(plan.id)) == plan.to_json().encode():
            return
    store.write(path, complete if save_plan(store, plan, ontos_url) else dump_document(noted).encode())


def last_plan_id(store: Store, selection_hash: str) -> str:
    """Return the id that `save_last_plan` noted. Raises `NotStored` if there is none."""
    return str(json.loads(store.read(last_plan_path(selection_hash)))["plan"])
