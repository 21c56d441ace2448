"""A ready DAG that checks what its trigger form names."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..compat import DAG, Param, XComArg
from ..errors import InputError
from ..model.codec import encode
from ..model.periods import Grain, periods_named
from ..model.spec import Partitioning
from ..task_group import DataQualityTaskGroup
from ..tasks.base import SettingsOperator, no_retry_on_bad_input
from ..tasks.settings import setting
from ..workflow.options import RunOptions
from ..workflow.row_choice import from_words, split_from_text

if TYPE_CHECKING:
    from ..compat import Context

_FROM_FORM = ("contracts", "classes", "schema", "environment", "partition", "partition_range", "window", "whole_tables")
_CHANGED_SINCE = (
    "Check only rows inserted or updated since then: last_good, or Delta versions as in orders=41, items=7."
)


def on_demand_dag(
    dag_id: str | None = None,
    *,
    environments: Sequence[str] = (),
    dag_args: Mapping[str, Any] | None = None,
    **group_args: Any,
) -> DAG:
    """Return the DAG "Run data quality checks", which checks what its trigger form names.

    Other arguments go to `DataQualityTaskGroup`: ``engine`` and ``store``, and ``ontos_conn_id`` or the files.
    ``partitioning`` gives the form's defaults. With ``where`` or ``changed_since``, it has no field for that.

    :param dag_id: Default: the setting ``[ontos_dq] on_demand_dag_id``, which notes in Ontos link to.
    :param environments: The form offers only these, and the first by default. Otherwise it takes any text.
    :param dag_args: Further arguments of the ``DAG``, such as ``tags`` or ``access_control``.
    """
    if taken := sorted({*_FROM_FORM, "partitioned", "plan"} & group_args.keys()):
        raise ValueError(f"The form decides what is checked. Leave out {', '.join(taken)}.")
    from_ontos = bool(group_args.get("ontos_conn_id"))
    if not from_ontos and not group_args.get("contract_files"):
        raise ValueError("The form needs contracts to choose from. Give ontos_conn_id or contract_files.")
    defaults = {
        "dag_display_name": "Run data quality checks",
        "description": "Check a contract or a class now, for a partition, a range, a window or whole tables.",
        "tags": ["data quality"],
        "is_paused_upon_creation": False,
    }
    form = _form(from_ontos, [environments] if isinstance(environments, str) else list(environments))
    inherited = {**(dag_args or {}).get("default_args", {}), **group_args.get("default_args", {})}
    partitioning = group_args.pop("partitioning", None) or inherited.get("partitioning") or Partitioning()
    form |= _row_fields(partitioning, has_filter="where" in {**inherited, **group_args})
    if "changed_since" not in {**inherited, **group_args}:
        form["changed_since"] = _text("Changed since", _CHANGED_SINCE, section="Changed rows")
    dag_id = dag_id or setting("on_demand_dag_id")
    with DAG(dag_id, **{**defaults, "schedule": None, "params": form, **(dag_args or {})}) as dag:
        # Airflow renders no template in a value that arrives by XCom, so the form's text stays text.
        request = _ReadForm(task_id="form", partitioning=partitioning)
        names = (*_FROM_FORM, "partitioning", *(name for name in ("where", "changed_since") if name in form))
        chosen: dict[str, Any] = {name: XComArg(request, name) for name in names}
        request >> DataQualityTaskGroup(**chosen, **group_args)
    return dag


def _text(title: str, description: str, **schema: Any) -> Param:
    return Param(None, description, type=["null", "string"], title=title, maxLength=2000, **schema)


def _form(from_ontos: bool, environments: Sequence[str]) -> dict[str, Any]:
    contract = _text("Contract", "Its name in Ontos, NAME@VERSION, or its id. Give this or a class.")
    environment = _text("Environment", "Picks each contract's server, such as prod.")
    if environments:
        environment = Param(environments[0], type="string", enum=environments, title="Environment")
    whole = "Scan every row, in place of a partition, a range or a window."
    return {
        **({"contract": contract} if from_ontos else {}),
        "class": _text("Class", "Its name, such as Customer, or its IRI. Every table assigned to it is checked."),
        "schema": _text("Schema", "Optional: check only this schema."),
        "environment": environment,
        "partition": _text(
            "Partition", "A date such as 2026-01-02, or a column's value. The logical date is not used."
        ),
        "first_day": _text("First day", "For a range of days, in place of a partition.", format="date"),
        "last_day": _text("Last day", "It is included.", format="date"),
        "whole_tables": Param(False, whole, type="boolean", title="Whole tables"),
    }


def _row_fields(partitioning: Partitioning, has_filter: bool) -> dict[str, Any]:
    """Return the fields that divide and filter the rows."""
    section: dict[str, Any] = {"section": "Hours, windows, segments and filter"}
    sizes = "A partition is written 2026-01-02T14, 2026-01-02 or 2026-01. A range of days gives its hours or months."
    fields = {
        "grain": Param(
            str(partitioning.size), sizes, type="string", enum=list(map(str, Grain)), title="Grain", **section
        ),
        "window_start": _text("Window start", "Such as 2026-01-02T14:00Z, in place of a partition.", **section),
        "window_end": _text("Window end", "It is not included.", **section),
        "split_by": _text("Split by", "A verdict for each value: region, or region=emea,apac.", **section),
    }
    where = _text("Filter", "Check only some rows: SCHEMA=SQL, such as orders=NOT deleted.", **section)
    return fields if has_filter else {**fields, "where": where}


class _ReadForm(SettingsOperator):
    """Refuses an incomplete or ambiguous form before anything is started, and hands on its values."""

    custom_operator_name = "Trigger form"
    template_fields: Sequence[str] = ("partitioning",)

    def __init__(self, *, partitioning: Partitioning, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.partitioning = partitioning

    def execute(self, context: Context) -> None:
        with no_retry_on_bad_input():
            values = _read(context["params"], context["dag_run"].conf or {}, list(self.dag.params), self.partitioning)
        for name, value in values.items():
            context["ti"].xcom_push(key=name, value=value)


def _read(
    params: Mapping[str, Any], given: Mapping[str, Any], fields: Sequence[str], defaults: Partitioning
) -> dict[str, Any]:
    """Return the task group's arguments. None of them is ``None``, which XCom cannot tell from a missing value."""
    if unknown := sorted(set(given) - set(fields)):
        raise InputError(f"The form has no field {unknown[0]!r}. Its fields are {', '.join(fields)}.")

    def text(name: str) -> str:
        return (params.get(name) or "").strip()

    contract, class_iri, partition = text("contract"), text("class"), text("partition")
    days, window = [text("first_day"), text("last_day")], [text("window_start"), text("window_end")]
    if "contract" in fields and bool(contract) == bool(class_iri):
        raise InputError("Give either a contract or a class, and trigger the DAG again.")
    if any(days) != all(days):
        raise InputError("A range needs its first day and its last day. Give both, and trigger the DAG again.")
    if re.fullmatch(r"\d{4}-\d\d?-\d\d?|\d\d?[./]\d\d?[./]\d{4}", partition) and not periods_named(partition):
        raise InputError(f"The partition {partition!r} is no date. Write it as 2026-01-02, and trigger the DAG again.")
    split_by = split_from_text([text("split_by")]) if text("split_by") else defaults.split_by
    changed_since = from_words(text("changed_since").split(",")) if text("changed_since") else {}
    rows: dict[str, Any] = {
        "partition": [partition] if partition else [],
        "partition_range": days,
        "window": window,
        "whole_tables": params.get("whole_tables") or bool(changed_since and not any([partition, *days, *window])),
        "changed_since": changed_since,
        "where": _filter(text("where")),
    }
    options = RunOptions(**rows, partitioning=replace(defaults, grain=params["grain"], split_by=split_by))
    options.partitions()
    return {
        "contracts": [contract] if contract else [],
        "classes": [class_iri] if class_iri else [],
        "schema": text("schema"),
        "environment": text("environment"),
        **rows,
        "partitioning": encode(options.partitioning),
    }


def _filter(text: str) -> dict[str, str]:
    if not text:
        return {}
    schema, _, condition = text.partition("=")
    if not condition:
        raise InputError(f"The filter {text!r} names no schema. Write it as orders=NOT deleted, and trigger again.")
    return {schema.strip(): condition}
