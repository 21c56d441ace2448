"""PostgreSQL and Airflow's API server, scheduler, DAG processor and triggerer, on loopback."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg2
import requests

DAGS = Path(__file__).parent / "dags"
PATIENCE = 600

# Each task is a fork of the scheduler. What that has imported, a hundred tasks need not import again.
PRELOADED = """
import airflow.__main__, airflow.sdk.execution_time.task_runner, airflow.dag_processing.dagbag
import airflow_provider_ontos_dq.task_group, airflow_provider_ontos_dq.sensors, airflow_provider_ontos_dq.triggers
import airflow_provider_ontos_dq.compiler.build, airflow_provider_ontos_dq.ontos.publishing
airflow.__main__.main()
"""
# Airflow 3.4 keeps each try with its XComs. To `Stack.query` alone, these views show the tables as they were before.
CURRENT_TRIES = """
CREATE TEMP VIEW task_instance AS SELECT * FROM public.task_instance WHERE working_set;
CREATE TEMP VIEW xcom AS SELECT dag_id, run_id, task_id, key, value
FROM xcom_v2 JOIN task_instance ON task_instance.id = task_instance_id;
SELECT 1
"""


def postgres_programs():
    """The folder of the newest PostgreSQL from Debian's packages, or None."""
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in found), key=lambda folder: float(folder.parent.name), default=None)


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


class Stack:
    """Call `start`, and `stop` whatever happens. Logs are kept in ``home``."""

    def __init__(self, home, python=sys.executable, preloaded=PRELOADED, **more_settings):
        self.home, self._python, self._preloaded = home, python, preloaded
        self.steady_triggerer = threading.Lock()
        """Held while the triggerer restarts, and by whoever needs it not to."""
        self._processes = {}
        self._changing = threading.RLock()
        self._stopped = False
        self._data = self._database = None
        self._database_port, port = free_ports(2)
        self._url = f"http://127.0.0.1:{port}"
        self._password = secrets.token_hex(16)
        settings = {
            "api__host": "127.0.0.1",
            "api__port": port,
            "api__base_url": self._url,
            "api__secret_key": secrets.token_hex(32),
            "api_auth__jwt_secret": secrets.token_hex(64),
            "core__dagbag_import_timeout": PATIENCE,
            "core__dags_are_paused_at_creation": False,
            "core__dags_folder": DAGS,
            "core__execution_api_server_url": f"{self._url}/execution/",
            "core__executor": "LocalExecutor",
            "core__fernet_key": secrets.token_urlsafe(32) + "=",
            "core__load_examples": False,
            "core__parallelism": 12,
            "core__simple_auth_manager_all_admins": True,
            "dag_processor__dag_file_processor_timeout": PATIENCE,
            "dag_processor__min_file_process_interval": PATIENCE,
            "database__sql_alchemy_conn": f"postgresql+psycopg2://{self._address}",
            "openlineage__disabled": True,
            "triggerer__runner_health_check_threshold": PATIENCE,
            "triggerer__triggerer_health_check_threshold": PATIENCE,
            "workers__execution_api_timeout": 120,
            "workers__min_heartbeat_interval": 2,
            **more_settings,
        }
        self._environment = {
            **{name: os.environ[name] for name in ("PATH", "LANG", "TMPDIR") if name in os.environ},
            **{f"AIRFLOW__{name.upper()}": str(value) for name, value in settings.items()},
            "AIRFLOW_HOME": str(home),
            "HOME": str(home),
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }

    def start(self):
        self._start_postgres()
        self._prepare_database()
        if self.query("SELECT to_regclass('xcom_v2')")[0][0]:
            self.query(CURRENT_TRIES)
        self._start_airflow("api-server")
        self._start_airflow("dag-processor")
        self._start_airflow("scheduler", "--skip-serve-logs", program=("-c", self._preloaded))
        self._start_airflow("triggerer", "--skip-serve-logs")
        self._token = self.wait(self._log_in, "the API server")
        self.wait(lambda: self.query("SELECT 1 FROM serialized_dag UNION SELECT 1 FROM import_error"), "the DAGs")
        assert self.query("SELECT stacktrace FROM import_error") == []

    def stop(self):
        with self._changing:
            self._stopped = True
            for name in reversed(list(self._processes)):
                # PostgreSQL frees its shared memory on SIGQUIT.
                self._end(name, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)
        if self._database:
            self._database.close()
        if self._data:
            shutil.rmtree(self._data, ignore_errors=True)

    @property
    def url(self):
        return self._url

    @property
    def token(self):
        """An administrator's, for the API or as a browser's cookie."""
        return self._token

    def restart_triggerer(self):
        self._end("triggerer", signal.SIGTERM)
        self._start_airflow("triggerer", "--skip-serve-logs")

    def kill_task(self, pid):
        """As the kernel does when memory runs out."""
        (task,) = [each for each in self._processes["scheduler"].children(recursive=True) if each.pid == pid]
        task.kill()

    def command(self, *arguments):
        """Run Airflow's command line to its end."""
        name = "-".join(arguments[:2])
        self._finish(name, self._spawn(name, [self._python, "-m", "airflow", *arguments], service=False))

    def api(self, method, path, **body):
        reply = self._request(method, f"/api/v2/{path}", json=body, headers={"Authorization": f"Bearer {self._token}"})
        assert reply.ok, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json()

    def add_connection(self, conn_id, text):
        """In the database, so that workers and the triggerer have to ask the API server for it."""
        fields = json.loads(text)
        self.api(
            "POST", "connections", connection_id=conn_id, **fields | {"extra": json.dumps(fields.get("extra", {}))}
        )

    def query(self, sql, *values):
        """Watching through the API would take the processor from the tasks."""
        with self._database.cursor() as cursor:
            cursor.execute(sql, values)
            return cursor.fetchall()

    def log(self, name):
        return (self.home / f"{name}.log").read_text(errors="replace")

    def wait(self, condition, what):
        """Gives the condition's first true value. ``what`` is a text, or a function that gives one."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert not self._stopped, "The stack was stopped."
            for name, process in list(self._processes.items()):
                ended = process.is_service and process.poll() is not None
                assert not ended, f"The {name} has ended:\n{self.log(name)[-4000:]}"
            assert time.monotonic() < deadline, f"Waited in vain for {what() if callable(what) else what}."
            time.sleep(0.5)
        return result

    @property
    def _address(self):
        return f"airflow:{self._password}@127.0.0.1:{self._database_port}/postgres"

    def _prepare_database(self):
        self.command("db", "migrate")

    def _start_postgres(self):
        # PostgreSQL refuses to run as root, and no other user may enter pytest's folders.
        self._data = Path(tempfile.mkdtemp(prefix="ontos-dq-postgres-"))
        user = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(self._data, user["user"])
        (self._data / "password").write_text(self._password)
        (self._data / "password").chmod(0o644)
        programs, where = postgres_programs(), {"cwd": self._data, **user}
        create = [
            "-D",
            "data",
            "-U",
            "airflow",
            "--pwfile=password",
            "-A",
            "password",
            "-E",
            "UTF8",
            "--locale=C",
            "-N",
        ]
        self._finish("initdb", self._spawn("initdb", [programs / "initdb", *create], service=False, **where))
        serve = ["-D", "data", "-h", "127.0.0.1", "-p", str(self._database_port), "-k", "", "-F", "-N", "200"]
        self._spawn("postgres", [programs / "postgres", *serve], **where)
        self._database = self.wait(self._connect, "PostgreSQL")
        self._database.autocommit = True

    def _connect(self):
        with suppress(psycopg2.OperationalError):
            return psycopg2.connect(f"postgresql://{self._address}")

    def _log_in(self):
        with suppress(requests.ConnectionError):
            return self._request("GET", "/auth/token").json()["access_token"]

    def _request(self, method, path, **arguments):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self._url + path, timeout=PATIENCE, **arguments)

    def _start_airflow(self, name, *arguments, program=("-m", "airflow")):
        self._spawn(name, [self._python, *program, name, *arguments])

    def _spawn(self, name, command, service=True, **settings):
        with self._changing, (self.home / f"{name}.log").open("ab") as log:
            assert not self._stopped, "The stack was stopped."
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            settings = {"cwd": self.home, "env": self._environment, "start_new_session": True, **streams, **settings}
            process = psutil.Popen(command, **settings)
            process.is_service = service
            self._processes[name] = process
        return process

    def _finish(self, name, process):
        assert process.wait(PATIENCE) == 0, self.log(name)[-4000:]
        self._processes.pop(name, None)

    def _end(self, name, first_signal):
        """Signal a process, then kill whatever is left of its family. Tasks are in sessions of their own."""
        with self._changing:
            if not (process := self._processes.pop(name, None)):
                return
            family = [process]
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                family += process.children(recursive=True)
                process.send_signal(first_signal)
                process.wait(120)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
