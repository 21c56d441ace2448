"""Adds to a specification what the store knows from earlier runs."""

from __future__ import annotations

from ..history.entry import TaskRef
from ..model.plan import Plan
from ..model.spec import RunSpec
from ..state.measure_history import with_earlier_values
from ..store.base import Store
from .removed_checks import with_removed_checks


def with_stored_knowledge(spec: RunSpec, plan: Plan, store: Store, task: TaskRef | None = None) -> RunSpec:
    """Return the specification with its baselines, and with the checks that the plan has lost.

    Call it once the run has its name. The store can change between two tries of a task, which must have the same key.
    """
    return with_removed_checks(with_earlier_values(spec, plan, store), plan, store, task)
