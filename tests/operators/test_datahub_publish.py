import pytest

from airflow_provider_ontos_dq import DataHubOptions
from tests.doubles.datahub import DataHubDouble
from tests.world import BAD_DAY, GOOD_DAY, example, new_dag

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


def test_options_without_a_connection_are_refused(world):
    with new_dag(), pytest.raises(ValueError, match="Give datahub_conn_id"):
        world.group(datahub_options=DataHubOptions())
