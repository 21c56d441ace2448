"""Gate Airflow loads on SHACL shapes and ODCS contracts.

The public names are resolved on first use, so that the runner and the command line import no Airflow.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .engines import Databricks as Databricks
    from .engines import Local as Local
    from .engines import SavedJob as SavedJob
    from .on_demand import on_demand_dag as on_demand_dag
    from .operators.compile import CompileOptions as CompileOptions
    from .publishing.datahub.options import DataHubOptions as DataHubOptions
    from .runner.spec import Partitioning as Partitioning
    from .runner.spec import Policy as Policy
    from .runner.spec import Quarantine as Quarantine
    from .runner.spec import Sampling as Sampling
    from .task_group import DataQualityTaskGroup as DataQualityTaskGroup

_MODULES = {
    "CompileOptions": ".operators.compile",
    "DataHubOptions": ".publishing.datahub.options",
    "DataQualityTaskGroup": ".task_group",
    "Databricks": ".engines",
    "Local": ".engines",
    "Partitioning": ".runner.spec",
    "Policy": ".runner.spec",
    "Quarantine": ".runner.spec",
    "Sampling": ".runner.spec",
    "SavedJob": ".engines",
    "on_demand_dag": ".on_demand",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
