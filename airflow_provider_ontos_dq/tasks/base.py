"""Base classes and helpers that render and resolve the operators' arguments, and report their errors."""

from __future__ import annotations

import copy
import dataclasses
import functools
import logging
import operator
import os
import typing
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from ..backends.engines import Databricks, Engine, Local, SavedJob
from ..compat import HAS_PLUGIN_PAGES, AirflowFailException, BaseOperator, XComArg, get_current_context
from ..compiler.request import CompileOptions
from ..datahub.options import DataHubOptions
from ..errors import InputError, OntosDqError
from ..model.overrides import Override
from ..model.spec import Partitioning, Policy, Quarantine, Sampling
from ..workflow.conversion import converted
from ..workflow.options import PartitionOptions, RunOptions
from .partitions import own_partitions
from .xcom import RunXCom

if TYPE_CHECKING:
    from ..compat import Context

Role = Literal["gate", "holder", "other", "user"]
"""A `DqGateOperator`; a task that can stand in for one; another of the provider's tasks; anyone else's."""
Options = TypeVar("Options", bound=PartitionOptions)

_SETTINGS = (
    *(Databricks, Local, SavedJob, CompileOptions, DataHubOptions),
    *(Partitioning, Policy, Sampling, Quarantine, Override),
)
_READ_ELSEWHERE = {"run", "plan", "notify", *RunOptions.names()} - {"partitioned"}
"""Arguments that `RunXCom`, `RunOptions` or the task itself reads and refuses."""
log = logging.getLogger(__name__)

ERROR_KEY = "ontos_dq_error"
_LONGEST = 2000


@contextmanager
def no_retry_on_bad_input() -> Iterator[None]:
    """Fail the task without a retry on an `InputError`, since a retry would get the same input."""
    try:
        with error_kept_in_xcom():
            yield
    except InputError as error:
        raise AirflowFailException(str(error)) from error


def parsed_setting(value: Any, hint: Any, name: str) -> Any:
    """Return an argument that is no template as its type. Raises `ValueError`, so that the DAG does not load."""
    try:
        return converted(value, hint, name)
    except InputError as error:
        raise ValueError(str(error)) from None


def store_connection(store: str, store_conn_id: str | None, engine: Engine | None) -> str | None:
    """Return the store's connection id: the one given, or else, for a volume, the Databricks engine's."""
    from ..store.volume import is_volume

    return store_conn_id or (engine.conn_id if isinstance(engine, Databricks) and is_volume(store) else None)


def resolve_paths(task: BaseOperator, paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Return the paths as strings. A relative path is looked for beside the DAG's file first."""
    resolved = []
    for name in map(str, paths):
        beside_dag = Path(task.dag.folder, name)
        resolved.append(str(beside_dag) if beside_dag.exists() else name)
    return resolved


@functools.cache
def _argument_types(cls: type) -> dict[str, Any]:
    """Return the types of the arguments that the provider's constructors give a class, once XComs are resolved."""
    hints: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith(__name__.partition(".")[0] + ".") and "__init__" in vars(base):
            hints |= typing.get_type_hints(vars(base)["__init__"], localns={"XComArg": XComArg, "Context": Any})
    return {
        name: functools.reduce(operator.or_, (each for each in typing.get_args(hint) if each is not XComArg))
        if XComArg in typing.get_args(hint)
        else hint
        for name, hint in hints.items()
        if name not in {"return", "kwargs", *_READ_ELSEWHERE}
    }


def _xcoms_in_settings(value: object, is_inside: bool = False) -> Iterator[XComArg]:
    """Yield the XComs that settings objects hold. Airflow finds only some of them by itself."""
    if isinstance(value, XComArg) and is_inside:
        yield value
    elif isinstance(value, _SETTINGS):
        yield from _xcoms_in_settings(vars(value), is_inside=True)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _xcoms_in_settings(item, is_inside)


class SettingsOperator(BaseOperator):
    """Base class of the provider's tasks. It gives each argument the type that the constructor declares.

    An argument that is no template is converted when it is set. The others are once they are rendered.
    """

    _role: ClassVar[Role] = "other"

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.template_fields:
            value = self._kept_for_rendering(value)
        elif hint := _argument_types(type(self)).get(name):
            value = parsed_setting(value, hint, name)
        super().__setattr__(name, value)

    def _kept_for_rendering(self, value: Any) -> Any:
        """Return the task's own copy of a settings object, and wait for the tasks whose XComs are inside one."""
        if isinstance(value, type) and value in _SETTINGS:
            raise TypeError(f"{value.__name__} is the class itself. Write {value.__name__}(...).")
        for xcom in _xcoms_in_settings(value):
            if (dag := self.get_dag()) and dag.task_dict.get(self.task_id) is self:  # Not the running copy.
                XComArg.apply_upstream_relationship(self, xcom)
        return copy.copy(value) if isinstance(value, _SETTINGS) else value

    def render_template(self, content: Any, *args: Any, **kwargs: Any) -> Any:
        """Render a value, and leave a path as it is. Airflow 3.0 to 3.2 would call its ``resolve``, as for an XCom.

        Every field of a settings object is rendered, into a copy. Airflow would change an object that tasks share.
        """
        if not isinstance(content, _SETTINGS):
            return content if type(content) is type(Path()) else super().render_template(content, *args, **kwargs)
        rendered = copy.copy(content)
        for field in dataclasses.fields(content):
            if (given := getattr(content, field.name)) is not None:
                value = self.render_template(given, *args, **kwargs)
                # As text, it is the same with and without render_template_as_native_obj.
                object.__setattr__(rendered, field.name, "None" if value is None else value)
        return rendered

    def _keep_outlets_if(self, is_good: bool) -> None:
        """Drop the outlets unless the data is good. Airflow fires those of a task that succeeds, whatever it found."""
        if not is_good:
            self.outlets = []

    def _convert_arguments(self) -> None:
        """Give the rendered arguments their types. Raises `InputError` for one that cannot have it."""
        for name, hint in _argument_types(type(self)).items():
            if name in self.template_fields:
                setattr(self, name, converted(getattr(self, name), hint, name))


class PartitionedOperator(SettingsOperator):
    """Base class of the tasks that take the partition arguments, which `DqxRunOperator` documents."""

    template_fields: Sequence[str] = tuple(name for name in PartitionOptions.names() if name != "partitioned")

    def __init__(
        self,
        *,
        partitioned: bool = False,
        partition: str | date | Sequence[str | date] | XComArg | None = None,
        partition_range: tuple[str | date, str | date] | str | XComArg | None = None,
        window: bool | tuple[str | datetime, str | datetime] | str | XComArg | None = None,
        whole_tables: bool | str | XComArg = False,
        partitioning: Partitioning | XComArg | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._keep_options(locals() | {"window": None if window is False else window})
        # Noted before rendering: a template or XCom that comes out empty must not mean the whole table.
        self._asked = [name for name in ("partition", "partition_range", "window") if getattr(self, name) is not None]

    def _keep_options(self, arguments: Mapping[str, Any]) -> None:
        """Set an attribute for each of a constructor's arguments that is a run option. None stands for its default."""
        for name, default in RunOptions.defaults().items():
            if name in arguments:
                setattr(self, name, default if arguments[name] is None else arguments[name])

    def _options(self, kind: type[Options]) -> Options:
        """Return the rendered arguments that are fields of ``kind``."""
        values: Any = {name: getattr(self, name) for name in kind.names()}
        return kind(**values | {name: "" for name in self._asked if values[name] is None})

    def _partitions(self, context: Context) -> tuple[str, ...]:
        """Return the partitions to check. An empty tuple means whole tables."""
        return self._options(PartitionOptions).partitions(partial(own_partitions, context))

    def _known_partitions(self, context: Context) -> tuple[str, ...]:
        """Return the partitions to check, or none if the arguments are invalid."""
        try:
            return self._partitions(context)
        except InputError:
            return ()

    def _record_failure(self, context: Context, xcom: RunXCom, error: Exception) -> RunXCom | None:
        """Store a broken report for the publishers, so that the catalogs do not keep showing an earlier pass."""
        partitions, reason = self._known_partitions(context), str(error) or repr(error)
        try:
            failed = replace(xcom, started_by=self.task_id).with_failure(partitions, reason)
            failed.push(context)
        except (OntosDqError, OSError) as store_error:
            self.log.warning(
                "The failure cannot be recorded in the store, so it will not be published: %s", store_error
            )
            return None
        return failed


@contextmanager
def error_kept_in_xcom() -> Iterator[None]:
    """Push the message of one of the provider's own errors, and raise it again. Others may hold secrets."""
    try:
        yield
    except OntosDqError as error:
        if HAS_PLUGIN_PAGES:
            _push(str(error)[:_LONGEST])
        raise


def _push(message: str) -> None:
    try:
        ti: Any = get_current_context()["ti"]
        ti.xcom_push(key=ERROR_KEY, value=message)
    except Exception as error:  # It must not take the place of the task's own error.
        log.info("The error will show only in this log, as XCom did not take it (%s).", error)
