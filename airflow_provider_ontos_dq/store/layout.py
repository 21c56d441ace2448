"""Every path in a store, relative to its root. Released stores hold these paths, so they never change.

::

    plans/<plan id>/plan.json
    plans/<plan id>/checks/<table>.yml     the checks, for stock DQX
    plans/<plan id>/ontos.json             the Ontos that the plan came from
    runs/<run>/spec.json
    runs/<run>/job.json                    how to follow the job
    runs/<run>/cancelled                   exists once the job was asked to stop
    runs/<run>/job.log, exit.json          the output and the end of a local job
    runs/<run>/report.json
    runs/<run>/executed.json               the DQX rules that ran, by table
    runs/<run>/report.html
    runs/<run>/decisions/<gate>.json.gz    the newest decision of each gate on the report
    runs/doctor-<token>/                   the doctor's job, until it has ended
    history/dag-<DAG id>/, history/cli/    an entry for each run; `history.index` names them
    summaries/dag-<DAG id>.json.gz         what a folder of history/ comes to, and likewise cli.json.gz
    summaries/contents/<hash>.json         which DAGs have checked which contracts and classes
    gates/dag-<DAG id>/<gate>/, gates/cli/<gate>/
        <number>.json.gz                   a gate's decisions, releases and dismissals, in order
        held.json.gz                       what they come to; the only record of those that were pruned
    ontos/<contract and environment>/      the results that Ontos should show
    edits/<hash of a model's name>/
        <number>.json, <number>.ttl        who saved a model in Airflow's editor, and its text before that
    tasks/<hash>.json                      the runs of a task instance, for its retries
    tasks/plan-<hash>.json                 the plan that a compile task stored last
    schedules/<hash>.json                  what a saved job checks when Databricks starts it
    marks/<table and location>/            an entry for each good run of a task; `state.files` names them
    baselines/<table>/                     what earlier runs measured, with entries for each location
    baselines/<table>.json                 the same from version 0.1, until a location takes it over
    runner/<wheel>
"""

from __future__ import annotations

from ..runner.jobs.self_test_documents import ANSWERS, REQUEST
from ..state.files import EXECUTED, REPORT, SPEC
from ..state.files import MARKS as MARKS
from ..state.files import RUNS as RUNS
from ..state.files import SCHEDULES as SCHEDULES

PLANS = "plans"
HISTORY = "history"
GATES = "gates"
SUMMARIES = "summaries"
HISTORY_CONTENTS = f"{SUMMARIES}/contents"
WHEELS = "runner"

PLAN = "plan.json"
CANCELLED = "cancelled"
JOB_LOG = "job.log"
JOB_EXIT = "exit.json"

_CLI, _DAG = "cli", "dag-"


def plan_path(plan_id: str) -> str:
    return f"{PLANS}/{plan_id}/{PLAN}"


def plan_path_from_run(plan_id: str) -> str:
    """Return the plan's path relative to a run's folder."""
    return f"../../{plan_path(plan_id)}"


def dqx_file_path(plan_id: str, name: str) -> str:
    return f"{PLANS}/{plan_id}/checks/{name}"


def plan_origin_path(plan_id: str) -> str:
    return f"{PLANS}/{plan_id}/ontos.json"


def run_folder(run: str) -> str:
    return f"{RUNS}/{run}"


def run_file(run: str, name: str) -> str:
    return f"{run_folder(run)}/{name}"


def spec_path(run: str) -> str:
    return run_file(run, SPEC)


def job_path(run: str) -> str:
    return run_file(run, "job.json")


def report_path(run: str) -> str:
    return run_file(run, REPORT)


def executed_path(run: str) -> str:
    return run_file(run, EXECUTED)


def page_path(run: str) -> str:
    return run_file(run, "report.html")


def self_test_path(run: str) -> str:
    return run_file(run, REQUEST)


def answers_path(run: str) -> str:
    return run_file(run, ANSWERS)


def _name_of(dag_id: str | None) -> str:
    return _CLI if dag_id is None else _DAG + dag_id


def history_folder(dag_id: str | None) -> str:
    """Return the folder of a DAG's history entries. None stands for the command line."""
    return f"{HISTORY}/{_name_of(dag_id)}"


def summary_path(dag_id: str | None) -> str:
    return f"{SUMMARIES}/{_name_of(dag_id)}.json.gz"


def history_dag_ids(folder_names: list[str]) -> list[str | None]:
    """Return the DAG ids for a listing of `HISTORY`. It is the inverse of `history_folder`."""
    ours = (name for name in folder_names if name == _CLI or name.startswith(_DAG))
    return [None if name == _CLI else name.removeprefix(_DAG) for name in ours]


def decisions_folder(run: str) -> str:
    return run_file(run, "decisions")


def decision_path(run: str, gate_hash: str) -> str:
    return f"{decisions_folder(run)}/{gate_hash}.json.gz"


def gates_folder(dag_id: str | None) -> str:
    return f"{GATES}/{_name_of(dag_id)}"


def gate_folder(dag_id: str | None, gate_hash: str) -> str:
    return f"{gates_folder(dag_id)}/{gate_hash}"


def record_path(folder: str, number: int) -> str:
    return f"{folder}/{number:09}.json.gz"


def record_numbers(names: list[str]) -> list[int]:
    """Return the numbers for a listing of a gate's folder. It is the inverse of `record_path`."""
    return [int(name[:9]) for name in names if name[:9].isdecimal() and name[9:] == ".json.gz"]


def holdings_path(folder: str) -> str:
    return f"{folder}/held.json.gz"


def ontos_status_folder(key: str) -> str:
    return f"ontos/{key}"


def edits_folder(model_hash: str) -> str:
    return f"edits/{model_hash}"


def edit_path(model_hash: str, number: int, extension: str) -> str:
    return f"{edits_folder(model_hash)}/{number:09}.{extension}"


def task_job_path(task_hash: str) -> str:
    return f"tasks/{task_hash}.json"


def last_plan_path(selection_hash: str) -> str:
    return f"tasks/plan-{selection_hash}.json"


def schedule_path(name: str) -> str:
    return f"{SCHEDULES}/{name}"


def wheel_path(name: str, folder: str = WHEELS) -> str:
    return f"{folder}/{name}"
