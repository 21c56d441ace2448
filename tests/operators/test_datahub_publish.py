import pytest
import yaml

from airflow_provider_ontos_dq import DataHubOptions
from airflow_provider_ontos_dq.datahub.client import DataHubClient
from airflow_provider_ontos_dq.datahub.publish import publish_to_datahub
from airflow_provider_ontos_dq.decisions.ledger import Ledger
from airflow_provider_ontos_dq.model.decision import FailOn, Gate, GateSettings
from airflow_provider_ontos_dq.operators import DataHubPublishOperator, DqGateOperator, OntosPublishOperator
from airflow_provider_ontos_dq.operators.gate import DqTableGateOperator
from airflow_provider_ontos_dq.workflow.deciding import decide_and_record
from tests.doubles.datahub import DataHubDouble
from tests.publishing.test_openlineage import assertions_of
from tests.world import BAD_DAY, CUSTOMER, GOOD_DAY, SALES, example, new_dag

VERDICT = "Data quality verdict"


@pytest.fixture
def datahub(monkeypatch):
    with DataHubDouble() as double:
        monkeypatch.setenv("AIRFLOW_CONN_DATAHUB", double.connection(retries=0))
        yield double


def two_catalogs():
    return example("two_catalogs")["gate"].dag


@pytest.mark.parametrize(
    ("day", "load", "shown"), [(GOOD_DAY, "success", "passed"), (BAD_DAY, "upstream_failed", "failed")]
)
def test_an_outage_of_datahub_changes_nothing_else(world, datahub, day, load, shown):
    datahub.fail(503)
    run = world.airflow.run(two_catalogs(), day)
    assert (run.states["dq.publish_datahub"], run.states["load"], world.shown()) == ("failed", load, [shown])
    assert run.xcom("dq.gate", "summary")["verdict"] == shown


@pytest.mark.parametrize(
    ("day", "load", "shown"), [(GOOD_DAY, "success", "SUCCESS"), (BAD_DAY, "upstream_failed", "FAILURE")]
)
def test_an_outage_of_ontos_changes_nothing_else(world, datahub, monkeypatch, day, load, shown):
    monkeypatch.setenv("AIRFLOW_CONN_ONTOS", world.ontos.connection(retries=0))
    run = world.airflow.start(two_catalogs(), day).until("dq.run", "success")
    world.ontos.fail("", times=10**6)
    run.finish()
    assert (run.states["dq.publish"], run.states["load"], datahub.shown()[VERDICT]) == ("failed", load, shown)


def test_clearing_the_publisher_leaves_one_result_and_options_are_templates(world, datahub):
    options = DataHubOptions(env="{{ 'dev' }}")
    run = world.run(files=True, datahub_conn_id="datahub", datahub_options=options)
    run.clear("dq.publish_datahub").finish()
    assert (run.state, run.tries("dq.publish_datahub"), options.env) == ("success", 2, "{{ 'dev' }}")
    assert len(datahub.events()) == len(datahub.assertions())
    (link,) = {event["result"]["externalUrl"] for event in datahub.events()}
    assert link == run.xcom("dq.run")["links"]["Databricks run"]
    assert {event["asserteeUrn"].rpartition(",")[2] for event in datahub.events()} == {"DEV)"}


def test_a_job_that_breaks_is_published_as_errors(world, datahub):
    from tests.doubles.databricks import Output

    world.databricks.compute = lambda task: Output()  # It ends without a report.
    run = world.run(files=True, datahub_conn_id="datahub")
    assert (run.states["dq.publish_datahub"], run.states["load"]) == ("success", "upstream_failed")
    assert set(datahub.shown().values()) == {"ERROR"}


def shown_as_held(world, datahub):
    """Whether DataHub's verdict, the contract's note in Ontos and the page of its class each say so."""
    (note,) = world.ontos.notes(world.customers)
    on_class = world.ontos.pages_related_to(CUSTOMER, "loadHeldBack")
    return datahub.shown()[VERDICT] == "FAILURE", note["short_description"].endswith("held back"), bool(on_class)


def test_a_warning_that_closes_the_gate_shows_as_held_until_it_is_released(world, datahub):
    world.findings = {GOOD_DAY: "warned"}
    dag = world.gated(fail_on="warn", datahub_conn_id="datahub", datahub_options=DataHubOptions(env="dev"))
    run = world.airflow.run(dag, GOOD_DAY)
    assert (run.states["load"], shown_as_held(world, datahub)) == ("upstream_failed", (True, True, True))
    world.release(dag, GOOD_DAY)
    run.clear("dq.gate").finish()
    assert (run.states["load"], shown_as_held(world, datahub)) == ("success", (False, False, False))
    assert len(datahub.events()) == len(datahub.assertions())


def test_a_gate_that_is_loosened_and_cleared_takes_back_what_it_showed(world, datahub):
    world.findings = {GOOD_DAY: "warned"}
    dag = world.gated(fail_on="warn", datahub_conn_id="datahub")
    run = world.airflow.run(dag, GOOD_DAY)
    dag.get_task("dq.gate").fail_on = "error"
    run.clear("dq.gate").finish()
    assert (run.states["load"], shown_as_held(world, datahub)) == ("success", (False, False, False))


@pytest.mark.parametrize("gate_id", ["a_gate", "z_gate"])
def test_a_gate_beside_the_publishers_is_shown_whichever_ends_first(world, datahub, gate_id):
    world.findings = {GOOD_DAY: "warned"}
    with new_dag() as dag:
        results = {"run": world.group(publish=False).run.output}
        OntosPublishOperator(task_id="ontos", ontos_conn_id="ontos", **results)
        DataHubPublishOperator(task_id="datahub", datahub_conn_id="datahub", **results)
        DqGateOperator(task_id=gate_id, fail_on="warn", **results)
    run = world.airflow.run(dag, GOOD_DAY)
    assert (run.states[gate_id], shown_as_held(world, datahub)) == ("failed", (True, True, True))


def test_a_gate_that_decides_while_a_publisher_writes_is_shown(world, datahub):
    world.findings = {GOOD_DAY: "warned"}
    run = world.start(publish=True).until("dq.run", "success")
    report = world.report(run)
    plan, settings = world.store.load_plan(report.plan), GateSettings(FailOn.WARN)
    gate = Gate(run.xcom("dq.run")["origin"]["dag_id"], "beside")
    world.ontos.before("POST .*rich-texts", lambda: decide_and_record(world.store, plan, report, settings, gate, "run"))
    run.until("dq.publish", "success")
    assert world.ontos.notes(world.customers)[0]["short_description"].endswith("held back")


@pytest.fixture
def reported(monkeypatch):
    """The datasets that the tables' gates give to OpenLineage."""
    reported, execute = [], DqTableGateOperator.execute

    def with_lineage(task, context):
        try:
            return execute(task, context)
        finally:
            reported.extend(task.get_openlineage_facets_on_complete(None).inputs)

    monkeypatch.setattr(DqTableGateOperator, "execute", with_lineage)
    return reported


def two_tables_that_warn(world, **arguments):
    """A DAG with a gate for each of two tables that is stricter than the gate of both, and the ids of those two."""
    world.findings, text = {GOOD_DAY: "warned"}, (SALES / "customers.odcs.yaml").read_text()
    world.ontos.add_contract(yaml.safe_load(text.replace("customers", "leads").replace("Customers", "Leads")))
    with new_dag() as dag:
        group = world.group(contracts=["Customers", "Leads"], per_table=True, **arguments)
        return dag, [group.table(name, fail_on="warn").task_id for name in ("customers", "leads")]


def test_the_gate_of_a_table_does_not_report_a_pass_for_another(world, reported):
    world.airflow.run(two_tables_that_warn(world, publish=False)[0], GOOD_DAY)
    assert [dataset.name for dataset in reported] == ["main.sales.customers", "main.sales.leads"]


def test_a_stricter_gate_of_one_table_reaches_datahub_and_openlineage(world, datahub, reported):
    world.findings = {GOOD_DAY: "warned"}
    with new_dag() as dag:
        world.group(per_table=True, datahub_conn_id="datahub").table("customers", fail_on="warn")
    world.airflow.run(dag, GOOD_DAY)
    assert shown_as_held(world, datahub) == (True, True, True)
    assert [assertions_of(dataset)["customers.verdict"].success for dataset in reported] == [False]


def test_a_gate_that_offers_a_held_day_while_a_publisher_writes_is_shown(world):
    dag = world.gated()
    run = world.airflow.run(dag, BAD_DAY)
    world.findings = {}
    report = world.report(run.clear("dq.run").until("dq.run", "success"))
    plan, gate = world.store.load_plan(report.plan), Gate(dag.dag_id, "dq.gate")
    world.ontos.before(
        "PUT .*rich-texts", lambda: decide_and_record(world.store, plan, report, GateSettings(), gate, "run")
    )
    run.until("dq.publish", "success")
    assert "held back" not in str(world.ontos.notes(world.customers)).lower()


def test_of_two_gates_at_once_the_slower_does_not_undo_the_hold_of_the_other(world, datahub, monkeypatch):
    dag, (first, second) = two_tables_that_warn(world, datahub_conn_id="datahub", publish=False)
    run = world.airflow.start(dag, GOOD_DAY).until("dq.gate", "success")
    report, write = world.report(run), DataHubClient.write
    plan, settings = world.store.load_plan(report.plan), GateSettings(FailOn.WARN, table="leads")

    def write_after_the_other_gate(client, *stages):
        monkeypatch.setattr(DataHubClient, "write", write)
        decide_and_record(world.store, plan, report, settings, Gate(dag.dag_id, second), "run")
        publish_to_datahub(client, plan, report, links={}, decisions=Ledger(world.store).decisions(report.run))
        return write(client, *stages)

    monkeypatch.setattr(DataHubClient, "write", write_after_the_other_gate)
    run.until(first, "failed")
    verdicts = [urn for urn, info in datahub.assertions().items() if info["description"] == VERDICT]
    assert [datahub.events(urn)[-1]["result"]["type"] for urn in verdicts] == ["FAILURE"] * 2


def test_options_without_a_connection_are_refused(world):
    with new_dag(), pytest.raises(ValueError, match="Give datahub_conn_id"):
        world.group(datahub_options=DataHubOptions())
