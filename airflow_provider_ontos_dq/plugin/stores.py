"""The stores that ``[ontos_dq] store`` names, each opened with its connection."""

import re
from functools import lru_cache

from fastapi import HTTPException

from ..history.index import History
from ..hooks.databricks import get_store
from ..tasks.settings import setting

# Only a comma before another location divides, as a folder's name may hold one.
_BETWEEN_STORES = re.compile(r"\s*,\s*(?=/|[\w+]+:/|$)")
_CHECK_THE_STORE = "Either no DAG has written to it yet, or the option store in the section [ontos_dq] is wrong."
_NO_STORE = (
    "No store is configured. Set the option store in the section [ontos_dq] of Airflow's configuration (or the "
    "variable AIRFLOW__ONTOS_DQ__STORE) to the store that your DAGs write to, and restart the API server."
)


def histories() -> list[History]:
    """Return the history of each store. It lasts between requests, and so does what it has cached."""
    return _opened(setting("store"), setting("store_conn_id"))


@lru_cache(maxsize=1)
def _opened(store: str, store_conn_id: str) -> list[History]:
    roots = [root for root in _BETWEEN_STORES.split(store) if root]
    conn_ids = [conn_id.strip() or None for conn_id in store_conn_id.split(",")]
    if not roots:
        raise HTTPException(503, _NO_STORE)
    if len(conn_ids) == 1:
        conn_ids *= len(roots)
    if len(conn_ids) != len(roots):
        raise HTTPException(
            503,
            f"In the section [ontos_dq], store_conn_id has {len(conn_ids)} entries and store has {len(roots)}. "
            "Give one connection for all the stores, or one for each. An empty entry stands for the default.",
        )
    return [History(get_store(root, conn_id)) for root, conn_id in dict(zip(roots, conn_ids, strict=True)).items()]


def missing_stores() -> list[str]:
    return [history.store.root for history in histories() if not history.store.exists()]


def require_stores() -> None:
    """Refuse to say that nothing was found, if that may be because a store's location is wrong."""
    if missing := missing_stores():
        raise HTTPException(503, f"The store {missing[0]} does not exist. {_CHECK_THE_STORE}")
