"""Gate Airflow loads on SHACL shapes and ODCS contracts.

The public names are resolved on first use, so that the runner and the command line import no Airflow.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

if TYPE_CHECKING:
    from .backends.engines import Databricks as Databricks
    from .backends.engines import Local as Local
    from .backends.engines import SavedJob as SavedJob
    from .compiler.request import CompileOptions as CompileOptions
    from .dags.doctor import doctor_dag as doctor_dag
    from .dags.on_demand import on_demand_dag as on_demand_dag
    from .datahub.options import DataHubOptions as DataHubOptions
    from .model.overrides import Override as Override
    from .model.spec import Partitioning as Partitioning
    from .model.spec import Policy as Policy
    from .model.spec import Quarantine as Quarantine
    from .model.spec import Sampling as Sampling
    from .task_group import DataQualityTaskGroup as DataQualityTaskGroup

_MODULES = {
    "CompileOptions": ".compiler.request",
    "DataHubOptions": ".datahub.options",
    "DataQualityTaskGroup": ".task_group",
    "Databricks": ".backends.engines",
    "Local": ".backends.engines",
    "Override": ".model.overrides",
    "Partitioning": ".model.spec",
    "Policy": ".model.spec",
    "Quarantine": ".model.spec",
    "Sampling": ".model.spec",
    "SavedJob": ".backends.engines",
    "doctor_dag": ".dags.doctor",
    "on_demand_dag": ".dags.on_demand",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
