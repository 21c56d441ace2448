"""Describes the installed provider's public interface as JSON values. A later release may only add to a description."""

import argparse
import dataclasses
import inspect
import pkgutil

from airflow.providers.common.compat.sdk import DAG, BaseSensorOperator, TaskGroup

from airflow_provider_ontos_dq import (
    CompileOptions,
    Databricks,
    DataQualityTaskGroup,
    Partitioning,
    Policy,
    Quarantine,
    Sampling,
    operators,
    sensors,
)
from airflow_provider_ontos_dq.cli import build_parser
from airflow_provider_ontos_dq.get_provider_info import get_provider_info
from airflow_provider_ontos_dq.plugin.app import app
from airflow_provider_ontos_dq.plugin.entry_point import OntosDqPlugin

PACKAGE = "airflow_provider_ontos_dq"

TASK_ARGUMENTS = {
    "contracts": ["Orders"],
    "classes": ["urn:stock:Part"],
    "contract_files": ["orders.yaml"],
    "shape_files": ["shapes.ttl"],
    "schema": "orders",
    "environment": "qa",
    "options": CompileOptions(language="de"),
    "partitioned": True,
    "partition": "2026-01-01",
    "partition_range": ("2026-01-01", "2026-01-02"),
    "whole_tables": True,
    "partitioning": Partitioning(timezone="Europe/Paris"),
    "versions": {"orders": 3},
    "policy": Policy(fail_on_unchecked=True),
    "sampling": Sampling(rows=0),
    "quarantine": {"orders": Quarantine(failing="main.dq.failing")},
    "wait": True,
    "deferrable": True,
    "poll_interval": 3,
    "fail_on": "warn",
    "on_bad_data": "skip",
    "per_partition": True,
}
"""A value for each argument that the task group hands to its tasks."""


def plain(value):
    """A default or an attribute as a JSON value. A settings object is given by its fields, so that it can gain some."""
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()} or "{}"
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if isinstance(value, int | float | None) else str(value)


def describe(path, also=()):
    """The parameters of a function or class, given as ``module:name``, and the public members of a class.

    ``also`` names members that count even if they are inherited from Airflow.
    """
    found = pkgutil.resolve_name(path)
    if not inspect.isclass(found):
        return _signature(found)
    own = [cls for cls in found.__mro__ if cls.__module__.startswith(PACKAGE)]
    names = {name for cls in own for name in vars(cls) if not name.startswith("_")}
    members = {name: getattr(found, name) for name in names | {name for name in also if hasattr(found, name)}}
    return {
        **_constructor(found, own),
        "methods": {name: _signature(member) for name, member in sorted(members.items()) if inspect.isroutine(member)},
        "attributes": dict.fromkeys(sorted(name for name in members if not inspect.isroutine(members[name])), True),
        "templated": dict.fromkeys(getattr(found, "template_fields", ()), True),
    }


def _signature(function):
    parameters, required = {}, []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            parameters["*" if parameter.kind is parameter.VAR_POSITIONAL else "**"] = {}
            continue
        described = parameters[parameter.name] = {"kind": parameter.kind.description}
        if parameter.kind is not parameter.KEYWORD_ONLY:
            described["position"] = position
        if parameter.default is parameter.empty:
            required.append(parameter.name)
        else:
            described["default"] = plain(_default(function, parameter))
    return {"parameters": parameters, "required": sorted(required)}


def _default(function, parameter):
    field = getattr(function, "__dataclass_fields__", {}).get(parameter.name)
    return field.default_factory() if field and callable(field.default_factory) else parameter.default


def _constructor(cls, own):
    """An operator also takes the parameters of its base classes, through ``**kwargs``."""
    if dataclasses.is_dataclass(cls):
        return _signature(cls)
    parameters, required = {}, set()
    for base in reversed(own):
        if "__init__" in vars(base):
            signature = _signature(base.__init__)
            parameters |= signature["parameters"]
            required = required - signature["parameters"].keys() | set(signature["required"])
    return {"parameters": parameters, "required": sorted(required)}


def _group(default_args=None, **arguments):
    with DAG("interface", default_args=default_args or {}):
        return DataQualityTaskGroup(engine=Databricks(), store="/Volumes/main/dq/runs", **arguments)


def task_group_arguments():
    """What each task is given for an argument that is left out, passed to the group, or set in ``default_args``."""

    def received(group, name):
        return {task.task_id: plain(getattr(task, name)) for task in group.dag.tasks if hasattr(task, name)}

    return {
        name: {
            "left out": received(_group(), name),
            "passed": received(_group(**{name: value}), name),
            "in default_args": received(_group({name: value}), name),
        }
        for name, value in TASK_ARGUMENTS.items()
    }


def instance_attributes():
    """The public attributes that the provider's constructors add to Airflow's own."""
    group = _group(ontos_conn_id="ontos", datahub_conn_id="datahub")
    with group.dag as dag:
        inherited = {*dir(BaseSensorOperator(task_id="base")), *dir(TaskGroup("plain"))}
        sensors.DqxRunSensor(task_id="wait", run=group.run.output)
        operators.DqxCollectOperator(task_id="collect", engine=Databricks(), store="/Volumes/main/dq/runs")
        operators.OntosPromoteOperator(task_id="promote", run=group.run.output)
        operators.OntosPushShapesOperator(task_id="push", shape_files=["shapes.ttl"])
    return {
        type(each).__name__: {name: True for name in dir(each) if name[0] != "_" and name not in inherited}
        for each in (group, *dag.tasks)
        if type(each) is not BaseSensorOperator
    }


def commands(parser=None, words=()):
    """Each command's words, with its arguments."""
    actions = [action for action in (parser or build_parser())._actions if action.default != argparse.SUPPRESS]
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, command in action.choices.items():
                yield from commands(command, (*words, word))
            return
    yield words, actions


def command_lines():
    """For each command: its shortest line, and that line with each flag in each of its forms."""
    for words, actions in commands():
        needed = [action for action in actions if action.required and action.nargs != "*"]
        shortest = [*words, *(word for action in needed for word in next(_uses(action)))]
        yield " ".join(shortest)
        for action in actions:
            yield from (" ".join([*shortest, *use]) for use in _uses(action) if action not in needed)


def _uses(action):
    for flag in [[flag] for flag in action.option_strings] or [[]]:
        if action.nargs == 0:
            yield flag
        elif action.nargs == 2:
            yield [*flag, "2026-01-01", "2026-01-01"]
        elif action.choices:
            yield from ([*flag, str(choice)] for choice in action.choices)
        elif isinstance(action, argparse._AppendAction) or action.nargs in ("*", "+"):
            yield [*flag, "a=1", *flag, "b=2"]
        else:
            yield [*flag, "1" if action.type in (int, float) else "{}" if action.metavar == "JSON" else "2026-01-01"]


def flag_defaults():
    return {
        " ".join((*words, flag)): plain(action.default)
        for words, actions in commands()
        for action in actions
        for flag in action.option_strings
    }


def routes():
    """The plugin's routes with their query parameters."""

    plugin = OntosDqPlugin()
    described = {"views": {view["url_route"]: view["href"] for view in plugin.external_views}}
    for path, methods in app.openapi()["paths"].items():
        for method, route in methods.items():
            parameters = route.get("parameters", ())
            described[f"{method.upper()} {plugin.fastapi_apps[0]['url_prefix']}{path}"] = {
                "parameters": {each["name"]: each["schema"].get("default") for each in parameters},
                "required": sorted(each["name"] for each in parameters if each["required"]),
            }
    return described


def registration():
    """The names under which Airflow knows the provider, its links, its connection type and its options."""

    info = get_provider_info()
    return {
        "package": info["package-name"],
        "links": {path: pkgutil.resolve_name(path)().name for path in info["extra-links"]},
        "link XCom keys": {path: pkgutil.resolve_name(path)().xcom_key for path in info["extra-links"]},
        "connections": {each["connection-type"]: each["hook-class-name"] for each in info["connection-types"]},
        "options": {
            f"{name}.{option}": described["default"]
            for name, section in info["config"].items()
            for option, described in section["options"].items()
        },
    }


DESCRIPTIONS = (task_group_arguments, instance_attributes, flag_defaults, routes, registration)
