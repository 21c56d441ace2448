"""What a run's history entry keeps of the failing checks that vanished from a contract in Ontos."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..model.plan import Severity, TablePlan, Unchecked
from ..model.report import Report

VANISHED = "ontos:vanished"
"""The `Unchecked.constraint` of such a check."""


@dataclass(frozen=True)
class Vanished:
    open: tuple[Unchecked, ...] = ()
    """Those that the next run must list again."""
    waived: tuple[str, ...] = ()
    """The names of those whose removal the run confirmed."""

    @classmethod
    def of(cls, table: TablePlan, report: Report) -> Vanished | None:
        """Return what a run found, if anything.

        An override of all a table's checks, as in a DAG that only monitors, confirms nothing for other runs.
        """
        own = [entry for entry in report.unchecked if entry.constraint == VANISHED and entry.applies_to(table)]
        if not own:
            return None
        naming = {
            use.override.label for use in report.overrides if use.override.check not in ("*", f"{table.schema}.*")
        }
        still_open = (entry for entry in own if entry.waiver not in naming)
        return cls(
            open=tuple(replace(entry, severity=Severity.ERROR, blocks=False, waiver="") for entry in still_open),
            waived=tuple(entry.check for entry in own if entry.waiver in naming),
        )
