"""Saves and restores what outlives an upgrade outside the store: Airflow's rows, jobs, and results in Ontos."""

import re
import socket

from airflow.models.xcom import XComModel
from airflow.providers.common.compat.module_loading import import_string
from airflow.sdk import timezone
from airflow.utils.session import create_session
from rdflib import Graph

from tests.doubles.databricks.jobs import Run as JobRun

_TASK_COLUMNS = ("state", "try_number", "max_tries", "next_method")
_YEAR_2100 = 4102444800


def _places(installation):
    return {
        "@FOLDER@": str(installation.folder),
        "@ONTOS@": installation.ontos.url,
        "@DATABRICKS@": installation.databricks.url,
        '"@HOST@"': f'"{socket.gethostname()}"',
    }


def with_placeholders(text, installation):
    """The text without this machine's paths, ports and name, and with its deadlines far in the future."""
    for placeholder, place in _places(installation).items():
        text = text.replace(place, placeholder)
    return re.sub(r'("deadline": ?)[0-9.]+', rf"\g<1>{_YEAR_2100}.0", text)


def filled_in(text, installation):
    for placeholder, place in _places(installation).items():
        text = text.replace(placeholder, place)
    return text


def xcoms(run):
    """Task to key to value."""
    found = {}
    for (task, key), value in sorted(run.xcoms().items()):
        found.setdefault(task, {})[key] = value
    return found


def save_dag_run(run):
    with create_session() as session:
        instances = run._instances(session).items()
        tasks = {name: {column: getattr(ti, column) for column in _TASK_COLUMNS} for name, ti in instances}
    return {"tasks": tasks, "xcoms": xcoms(run), "triggers": {n: each.serialize() for n, each in run.triggers.items()}}


def restore_dag_run(run, saved):
    """Put a DAG run of which no task has run into the saved state. Its triggers are built as the triggerer does it."""
    with create_session() as session:
        for name, ti in run._instances(session).items():
            for column, value in saved["tasks"][name].items():
                setattr(ti, column, value)
            ti.end_date = timezone.utcnow()  # A retry is timed from it.
            task = {"dag_run_id": run._id, "dag_id": ti.dag_id, "run_id": ti.run_id, "task_id": name, "map_index": -1}
            session.add_all(
                XComModel(key=key, value=value, **task) for key, value in saved["xcoms"].get(name, {}).items()
            )
    run.triggers = {name: import_string(path)(**arguments) for name, (path, arguments) in saved["triggers"].items()}
    return run


def save_jobs(databricks):
    """The saved jobs, and the runs, which have all ended."""
    runs = [
        {key: value for key, value in vars(run).items() if key not in ("output", "cancel_at")}
        for run in databricks.runs
    ]
    return {"saved": list(databricks.jobs.saved.values()), "runs": runs}


def restore_jobs(databricks, saved):
    databricks.jobs.saved.update({job["job_id"]: job for job in saved["saved"]})
    databricks.runs.extend(JobRun(**run) for run in saved["runs"])
    newest = max(run.id for run in databricks.runs)
    while next(databricks.jobs._ids) < newest:
        pass


def save_results(ontos):
    """What was published: quality items, notes and links, and the collections that hold the verdicts of concepts."""
    collections = {iri: row for iri, row in ontos.knowledge.collections.items() if row["is_editable"]}
    graphs = {iri: sorted(ontos.knowledge.graphs[iri].serialize(format="nt").splitlines()) for iri in collections}
    return {"attachments": ontos.attachments.rows, "collections": collections, "graphs": graphs}


def restore_results(ontos, saved):
    ontos.attachments.rows.update(saved["attachments"])
    ontos.knowledge.collections.update(saved["collections"])
    for iri, triples in saved["graphs"].items():
        ontos.knowledge.graphs[iri] = Graph().parse(data="\n".join(triples), format="turtle")
