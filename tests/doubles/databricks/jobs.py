"""The Jobs API 2.2: saved jobs, and runs that each live in a thread."""

import itertools
import json
import re
import threading
import time
from dataclasses import dataclass, field

from .protocol import invalid, is_true, page

STEP = 0.02
"""Seconds that a run spends in each state on its way."""
FINAL = ("TERMINATED", "SKIPPED", "INTERNAL_ERROR")
CODES = {
    "SUCCESS": "SUCCESS",
    "CANCELED": "USER_CANCELED",
    "TIMEDOUT": "CANCELED",
    "MAXIMUM_CONCURRENT_RUNS_REACHED": "MAX_CONCURRENT_RUNS_EXCEEDED",
}
TASK_FAILED = "Task failed with message: Workload failed, see run output for details."


@dataclass
class Run:
    id: int
    settings: dict
    """The request to submit, or the saved job's settings when the run started."""
    start_time: int
    job_id: int | None = None
    parameters: dict = field(default_factory=dict)
    """Job parameters that override the defaults."""
    trigger: str = "ONE_TIME"
    life_cycle: str = "PENDING"
    result: str | None = None
    message: str = ""
    output: dict = field(default_factory=dict)
    end_time: int = 0
    cancel_at: float = float("inf")

    @property
    def active(self):
        return self.life_cycle not in FINAL

    @property
    def task_run_id(self):
        return self.id + 1

    def states(self):
        state = {"life_cycle_state": self.life_cycle, "state_message": self.message}
        status = {"state": self.life_cycle if self.active else "TERMINATED"}
        if not self.active:
            state |= {"result_state": self.result} if self.result else {}
            code = CODES.get(self.result, "RUN_EXECUTION_ERROR")
            status["termination_details"] = {"code": code, "message": self.message}
        return {"state": state, "status": status}

    def resolve(self, text):
        """Fill in dynamic value references. Unknown ones stay as they are."""
        values = {"job.run_id": self.id, "job.start_time.timestamp_ms": self.start_time}
        for parameter in self.settings.get("parameters", ()):
            name = parameter["name"]
            values[f"job.parameters.{name}"] = self.parameters.get(name, parameter["default"])
        return re.sub(r"\{\{([\w.-]+)\}\}", lambda match: str(values.get(match[1], match[0])), text)


class Jobs:
    """The public methods are routes. ``execute(run, should_stop)`` runs a task and gives its `Output`."""

    cancel_delay = 0.2

    def __init__(self, url, execute):
        self.saved = {}
        self.runs = []
        self.held_in = None
        self.breakages = []
        self._url, self._execute = url, execute
        self._tokens = {}
        self._threads = []
        self._ids = itertools.count(7_000_000_000_000, 10)

    def create(self, settings):
        _check_tasks(settings)
        job_id = 2 * 10**13 - next(self._ids)  # Real ids are random, so their order says nothing.
        self.saved[job_id] = {"job_id": job_id, "created_time": _now(), "settings": settings, "permissions": []}
        time.sleep(0.002)
        return {"job_id": job_id}

    def get(self, arguments):
        job = self._job(arguments["job_id"])
        return {key: job[key] for key in ("job_id", "created_time", "settings")}

    def reset(self, arguments):
        _check_tasks(arguments["new_settings"])
        self._job(arguments["job_id"])["settings"] = arguments["new_settings"]
        return {}

    def delete(self, arguments):
        del self.saved[self._job(arguments["job_id"])["job_id"]]
        return {}

    def list(self, arguments):
        name = arguments.get("name")
        jobs = [self.get(job) for job in reversed(self.saved.values())]
        named = [job for job in jobs if name is None or job["settings"].get("name", "").lower() == name.lower()]
        brief = [{**job, "settings": {k: v for k, v in job["settings"].items() if k != "tasks"}} for job in named]
        return page("jobs", brief, arguments, _limit(arguments, 100))

    def update_permissions(self, job_id, arguments):
        entries = self._job(job_id)["permissions"]
        entries += [entry for entry in arguments["access_control_list"] if entry not in entries]
        return {"object_id": f"/jobs/{job_id}", "object_type": "job"}

    def runs_submit(self, arguments):
        _check_tasks(arguments)
        if "job_parameters" in arguments:
            raise invalid("A one-time run takes no job parameters.")
        return self._start(arguments, settings=arguments)

    def run_now(self, arguments, trigger="ONE_TIME", start_time=None):
        job, parameters = self._job(arguments["job_id"]), arguments.get("job_parameters", {})
        _check_size(parameters)
        settings = {**job["settings"], **({"queue": arguments["queue"]} if "queue" in arguments else {})}
        return self._start(
            arguments, start_time, settings=settings, job_id=job["job_id"], parameters=parameters, trigger=trigger
        )

    def runs_get(self, arguments):
        run = self._run(arguments["run_id"])
        task = {**run.settings["tasks"][0], "run_id": run.task_run_id, "attempt_number": 0, **run.states()}
        return {**self._describe(run), "tasks": [task]}

    def runs_list(self, arguments):
        runs = [
            self._describe(run)
            for run in sorted(self.runs, key=lambda run: -run.start_time)
            if "job_id" not in arguments or run.job_id == int(arguments["job_id"])
            if not is_true(arguments.get("completed_only" if run.active else "active_only"))
        ]
        return page("runs", runs, arguments, _limit(arguments, 25))

    def runs_get_output(self, arguments):
        run = self._run(arguments["run_id"])
        if int(arguments["run_id"]) != run.task_run_id:
            raise invalid("Retrieving the output of runs with multiple tasks is not supported.")
        return {**run.output, "metadata": self._describe(run)}

    def runs_cancel(self, arguments):
        run = self._run(arguments["run_id"])
        run.cancel_at = min(run.cancel_at, time.monotonic() + self.cancel_delay)
        return {}

    def close(self):
        for run in self.runs:
            run.cancel_at = 0
        for thread in self._threads:
            thread.join(60)

    def _job(self, job_id):
        if int(job_id) not in self.saved:
            raise invalid(f"Job {job_id} does not exist.")
        return self.saved[int(job_id)]

    def _run(self, run_id):
        for run in self.runs:
            if int(run_id) in (run.id, run.task_run_id):
                return run
        raise invalid(f"Run {run_id} does not exist.")

    def _describe(self, run):
        description = {
            "run_id": run.id,
            "job_id": run.job_id or run.id + 2,
            "run_name": run.settings.get("run_name") or run.settings.get("name"),
            "run_page_url": f"{self._url}/jobs/{run.job_id or run.id + 2}/runs/{run.id}",
            "start_time": run.start_time,
            "end_time": run.end_time,
            "trigger": run.trigger,
            **run.states(),
        }
        for parameter in run.settings.get("parameters", ()):
            given = {"value": run.parameters[parameter["name"]]} if parameter["name"] in run.parameters else {}
            description.setdefault("job_parameters", []).append({**parameter, **given})
        return description

    def _start(self, arguments, start_time=None, **fields):
        token = arguments.get("idempotency_token")
        if token and len(token) > 64:
            raise invalid("The idempotency token must have at most 64 characters.")
        if token and token in self._tokens:
            return {"run_id": self._run(self._tokens[token]).id}
        run = Run(next(self._ids), start_time=start_time or _now(), **fields)
        self._tokens[token] = run.id
        self.runs.append(run)
        breakage = self.breakages.pop(0) if self.breakages else None
        self._threads.append(threading.Thread(target=self._live, args=(run, breakage), daemon=True))
        self._threads[-1].start()
        return {"run_id": run.id}

    def _live(self, run, breakage):
        life_cycle, result, message = self._work(run, breakage)
        run.life_cycle = "TERMINATING"
        time.sleep(STEP)
        run.result, run.message, run.end_time = result, message, _now()
        run.life_cycle = life_cycle

    def _work(self, run, breakage):
        while self.held_in == "QUEUED" or not self._has_slot(run):
            if not is_true(run.settings.get("queue", {}).get("enabled", True)):
                return "SKIPPED", "MAXIMUM_CONCURRENT_RUNS_REACHED", "The job has reached its limit of active runs."
            if time.monotonic() >= run.cancel_at:
                return "TERMINATED", "CANCELED", "Run cancelled by user"
            run.life_cycle = "QUEUED"
            time.sleep(STEP)
        deadline = time.monotonic() + (int(run.settings.get("timeout_seconds", 0)) or float("inf"))

        def should_stop():
            return time.monotonic() >= min(run.cancel_at, deadline)

        run.life_cycle = "PENDING"
        time.sleep(STEP)
        while (held_in := self.held_in) and not should_stop():
            run.life_cycle = held_in
            time.sleep(STEP)
        run.life_cycle = "RUNNING"
        time.sleep(STEP)
        if breakage and not should_stop():
            run.output = breakage["output"]
            return breakage["life_cycle"], breakage["result"], breakage["message"]
        if not should_stop():
            run.output = self._execute(run, should_stop).to_json()
        if time.monotonic() >= run.cancel_at:
            return "TERMINATED", "CANCELED", "Run cancelled by user"
        if should_stop():
            return "TERMINATED", "TIMEDOUT", "Run timed out"
        return ("INTERNAL_ERROR", "FAILED", TASK_FAILED) if "error" in run.output else ("TERMINATED", "SUCCESS", "")

    def _has_slot(self, run):
        ahead = [other for other in self.runs if other.job_id == run.job_id and other.active and other.id < run.id]
        return run.job_id is None or len(ahead) < int(run.settings.get("max_concurrent_runs", 1))


def _now():
    return int(time.time() * 1000)


def _limit(arguments, most):
    if not 0 <= (limit := int(arguments.get("limit", 20))) <= most:
        raise invalid(f"The limit must be at most {most}.")
    return limit or most


def _check_size(parameters):
    if len(json.dumps(parameters)) > 10_000:
        raise invalid("The parameters exceed 10000 bytes.")


def _check_tasks(settings):
    if len(settings.get("tasks", ())) != 1 or "python_wheel_task" not in settings["tasks"][0]:
        raise invalid("This double runs jobs with exactly one Python wheel task.")
    task = settings["tasks"][0]
    wheel = task["python_wheel_task"]
    if "parameters" in wheel and "named_parameters" in wheel:
        raise invalid("Give parameters or named_parameters, not both.")
    _check_size(wheel.get("parameters") or wheel.get("named_parameters"))
    if sum(key in task for key in ("environment_key", "new_cluster", "existing_cluster_id")) != 1:
        raise invalid("A wheel task needs exactly one of environment_key, new_cluster and existing_cluster_id.")
    if "environment_key" in task:
        specs = {entry["environment_key"]: entry["spec"] for entry in settings.get("environments", ())}
        if not isinstance(specs.get(task["environment_key"], {}).get("environment_version"), str):
            raise invalid(f"The environment {task['environment_key']} is not defined, or has no version.")
        if "libraries" in task:
            raise invalid("A serverless task takes its libraries from its environment.")
