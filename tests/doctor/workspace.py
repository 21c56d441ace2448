"""What the doctor needs of a workspace beyond jobs and files: who is logged in, and dropping a table."""

import functools
import tempfile
from dataclasses import replace
from pathlib import Path

from airflow_provider_ontos_dq.doctor.scenarios import Places, trials
from airflow_provider_ontos_dq.model.codec import dump_document, load_document
from airflow_provider_ontos_dq.model.spec import EngineKind
from airflow_provider_ontos_dq.runner.jobs import self_test
from airflow_provider_ontos_dq.runner.jobs.self_test_documents import ANSWERS, FORMAT, REQUEST, Answers, SelfTest
from tests.doubles.databricks import Output
from tests.doubles.databricks.protocol import ApiError

PRINCIPAL = "9f0621ee-b52b-11ea-b3de-0242ac130004"


def with_identity(double, user=PRINCIPAL):
    """Add the two routes to a double. ``double.dropped`` lists the tables that were deleted through the API."""
    route, double.dropped = double._route, []

    def with_more_routes(method, path, arguments, body):
        if (method, path) == ("GET", "/api/2.0/preview/scim/v2/Me"):
            return {"id": "42", "userName": user, "active": True}
        if method == "DELETE" and path.startswith("/api/2.1/unity-catalog/tables/"):
            double.dropped.append(path.rpartition("/")[2])
            if not double.dropped[-1].endswith("_loads"):
                raise ApiError(404, "TABLE_DOES_NOT_EXIST", f"Table '{double.dropped[-1]}' does not exist.")
            return {}
        return route(method, path, arguments, body)

    double._route = with_more_routes
    return double


@functools.cache
def sails_answers():
    """What the local engine really answers. Tests of everything around the job replay it, as a job takes seconds."""
    test = SelfTest(EngineKind.LOCAL, tuple(trial.scenario for trial in trials(Places(EngineKind.LOCAL, None, ""))))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, REQUEST).write_text(dump_document(test))
        self_test.main([str(Path(folder, REQUEST))])
        answers = load_document(Answers, Path(folder, ANSWERS).read_text(), FORMAT)
    # Sail has no row tracking. Its right answer is the feed's under another name.
    tracked = load_document(Answers, dump_document(answers).replace("change data feed", "row tracking"), FORMAT)
    return replace(answers, scenarios={**tracked.scenarios, **answers.scenarios})


def replaying(scenarios=(), **changes):
    """Return a compute that gives `sails_answers`, with some scenarios' answers and other fields replaced."""
    answers = sails_answers()

    def compute(task):
        path = Path(task.arguments[0])
        test = load_document(SelfTest, path.read_text(), FORMAT)
        fields = {"read_errors": dict.fromkeys(test.readable_tables, ""), **changes}
        given = replace(answers, scenarios={**answers.scenarios, **dict(scenarios)}, **fields)
        path.with_name(ANSWERS).write_text(dump_document(given))
        return Output()

    return compute
