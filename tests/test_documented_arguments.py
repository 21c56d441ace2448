"""Each public task documents every argument, and marks exactly its template fields as "(templated)"."""

import inspect
import re

import pytest

from airflow_provider_ontos_dq import operators
from airflow_provider_ontos_dq.compat import BaseOperator
from airflow_provider_ontos_dq.sensors import DqxRunSensor
from airflow_provider_ontos_dq.task_group import DataQualityTaskGroup

EXPORTED = [getattr(operators, name) for name in operators.__all__]
TASKS = [*(cls for cls in EXPORTED if issubclass(cls, BaseOperator)), DqxRunSensor]


def arguments(cls):
    """Return the named arguments of a class and of its base classes in this package."""
    return {
        parameter.name
        for base in cls.__mro__
        if base.__module__.startswith("airflow_provider_ontos_dq.") and "__init__" in vars(base)
        for parameter in inspect.signature(base.__init__).parameters.values()
        if parameter.name != "self" and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def documented(cls):
    return dict(re.findall(r"^:param (\w+):(.*(?:\n +\S.*)*)", inspect.cleandoc(cls.__doc__), re.M))


def marked_templated(cls):
    return {name for name, text in documented(cls).items() if text.endswith("(templated)")}


@pytest.mark.parametrize("cls", [*TASKS, DataQualityTaskGroup])
def test_every_argument_is_documented(cls):
    assert set(documented(cls)) - {"kwargs"} == arguments(cls)


@pytest.mark.parametrize("cls", TASKS)
def test_exactly_the_template_fields_are_marked(cls):
    assert marked_templated(cls) == set(cls.template_fields)


@pytest.mark.parametrize("cls", [cls for cls in TASKS if not inspect.isabstract(cls)])
def test_every_marked_argument_is_rendered(cls):
    templates = {name: f"{{{{ '{name}' | upper }}}}" for name in marked_templated(cls)}
    task = cls(task_id="task", **templates, **({"notify": print} if "notify" in arguments(cls) else {}))
    task.render_template_fields({})
    assert {name: getattr(task, name) for name in templates} == {name: name.upper() for name in templates}


def test_the_group_marks_the_arguments_that_its_tasks_render():
    rendered = {name for cls in TASKS for name in cls.template_fields}
    assert marked_templated(DataQualityTaskGroup) == arguments(DataQualityTaskGroup) & rendered
