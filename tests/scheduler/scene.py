"""One scenario's DAG on the shared stack, with an Ontos and a Databricks of its own."""

import re

from tests.world import GOOD_DAY, World


class Scene(World):
    def __init__(self, stack, dag_id, ontos, databricks, folder):
        super().__init__(None, ontos, databricks, folder)
        self.stack, self.dag_id = stack, dag_id
        stack.add_connection(f"ontos_{dag_id}", ontos.connection())
        stack.add_connection(f"databricks_{dag_id}", databricks.connection)

    def trigger(self, day=GOOD_DAY, **fields):
        logical_date = day and f"{day}T00:00:00Z"
        run = self.stack.api("POST", f"dags/{self.dag_id}/dagRuns", logical_date=logical_date, **fields)
        return DagRun(self.stack, self.dag_id, run["dag_run_id"])

    def in_flight(self):
        """A DAG run whose task ``dq.run`` waits for a job, which stays running until it is released."""
        self.databricks.hold()
        return self.polling(self.trigger())

    def polling(self, run, task="dq.run"):
        """Wait until the task, or its trigger, is polling the newest job."""
        state = "deferred" if self.dag_id.endswith("deferred") else "running"

        def follows_newest_job():
            job = (run.xcom(task) or {}).get("job") or {}
            return job and job["id"] == str(self.databricks.runs[-1].id) and run.states[task] == state

        self.stack.wait(follows_newest_job, run.describe)
        if state == "deferred":
            run.until_worker_is_gone(task)
        before = len(self.databricks.requests)
        self.stack.wait(lambda: len(self.databricks.requests) > before, run.describe)
        return run

    def jobs(self):
        self.stack.wait(lambda: not self.databricks.jobs_running, f"the end of every job of {self.dag_id}")
        return super().jobs()

    def until_jobs(self, *results):
        """Wait until the jobs have ended like this. None stands for one that is running."""

        def found():
            return tuple(job.result for job in self.databricks.runs)

        self.stack.wait(lambda: found() == results, lambda: f"the jobs {results}, which are {found()}")

    def runs(self, count, dag_id=None):
        """Wait for so many runs that Airflow starts by itself, and for their end."""
        dag_id = dag_id or self.dag_id

        def names():
            return self.stack.query("SELECT run_id FROM dag_run WHERE dag_id = %s ORDER BY run_after", dag_id)

        self.stack.wait(lambda: len(names()) >= count, f"{count} runs of {dag_id}")
        runs = [DagRun(self.stack, dag_id, name).finish() for (name,) in names()]
        assert len(names()) == count
        return runs


class DagRun:
    """Acts through the REST API, as the UI does."""

    def __init__(self, stack, dag_id, run_id):
        self.stack, self.dag_id, self.run_id = stack, dag_id, run_id

    @property
    def state(self):
        return self._select("state", "dag_run")[0][0]

    @property
    def states(self):
        return dict(self._select("task_id, state", "task_instance"))

    @property
    def loaded(self):
        return self.states["load"] == "success"

    def tries(self, task):
        return dict(self._select("task_id, try_number", "task_instance"))[task]

    def xcom(self, task, key="return_value"):
        return {(name, key): value for name, key, value in self._select("task_id, key, value", "xcom")}.get((task, key))

    def log(self, task):
        folder = self.stack.home / "logs" / f"dag_id={self.dag_id}" / f"run_id={self.run_id}" / f"task_id={task}"
        return "".join(path.read_text() for path in sorted(folder.glob("*.log")))

    def describe(self):
        return f"{self.dag_id} {self.run_id}, whose tasks are {self.states}. The logs are in {self.stack.home}"

    def finish(self):
        self.stack.wait(lambda: self.state in ("success", "failed"), self.describe)
        return self

    def until(self, task, *states):
        self.stack.wait(lambda: self.states.get(task) in states, self.describe)
        return self

    def until_worker_is_gone(self, task):
        """Airflow fails a task that resumes before the scheduler has heard that the worker let go of it."""
        key = f"dag_id='{self.dag_id}', task_id='{task}', run_id='{self.run_id}', try_number={self.tries(task)}"
        heard = re.compile(f"executor event with state success for task instance .*{re.escape(key)}")
        self.stack.wait(lambda: heard.search(self.stack.log("scheduler")), self.describe)

    def until_try(self, task, number):
        self.stack.wait(lambda: self.tries(task) >= number, self.describe)
        return self

    def clear(self, name):
        """Clear a task, or all tasks of a group, with those downstream."""
        tasks = [task for task in self.states if f"{task}.".startswith(f"{name}.")]
        choice = {"task_ids": tasks, "include_downstream": True, "only_failed": False, "dry_run": False}
        self.stack.api("POST", f"dags/{self.dag_id}/clearTaskInstances", dag_run_id=self.run_id, **choice)
        return self

    def mark(self, task, state):
        self.stack.api("PATCH", f"dags/{self.dag_id}/dagRuns/{self.run_id}/taskInstances/{task}", new_state=state)
        return self

    def answer(self, task, option, **fields):
        """Respond to the task's human-in-the-loop request."""
        self.until_worker_is_gone(task)
        path = f"dags/{self.dag_id}/dagRuns/{self.run_id}/taskInstances/{task}/-1/hitlDetails"
        self.stack.api("PATCH", path, chosen_options=[option], params_input=fields)
        return self

    def kill_worker(self, task):
        self.stack.kill_task(dict(self._select("task_id, pid", "task_instance"))[task])
        return self

    def _select(self, columns, table):
        sql = f"SELECT {columns} FROM {table} WHERE dag_id = %s AND run_id = %s"
        return self.stack.query(sql, self.dag_id, self.run_id)
