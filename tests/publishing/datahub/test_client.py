import pytest

from airflow_provider_ontos_dq.datahub.client import DataHubClient
from airflow_provider_ontos_dq.datahub.urns import Aspect
from airflow_provider_ontos_dq.errors import ServiceError

from .runs import EVERY_RULE, client_of, customers, plan_of, publish

TAG = Aspect("urn:li:tag:größe/a+b %2C", "tagKey", {"name": "größe"})


def test_what_is_written_reads_back(datahub):
    client = client_of(datahub)
    assert client.read(TAG.urn, TAG.name) is None
    client.write([TAG])
    assert client.read(TAG.urn, TAG.name) == TAG.value


@pytest.mark.parametrize("status", [0, 429, 500, 503])
def test_a_passing_fault_is_outlasted_and_leaves_one_result(datahub, status):
    datahub.fail(status, about="assertionRunEvent", times=4, applied=True)
    (published,) = publish(datahub, customers())
    assert len(datahub.events()) == published.results == len(datahub.assertions())


def test_an_outage_ends_the_publishing_early(datahub):
    datahub.fail(503)
    with pytest.raises(ServiceError, match=r"answered 503 .* Try again later"):
        client_of(datahub, retries=1, backoff=0.05).write([TAG] * 500)
    assert datahub.requests < 500


def test_a_rejected_aspect_is_named_and_holds_back_no_result(datahub):
    datahub.fail(422, about="institutionalMemory")
    with pytest.raises(ServiceError, match=r"422 for the institutionalMemory of .*Orders.*: A planted fault"):
        publish(datahub, plan_of(EVERY_RULE, environment="prod"))
    assert {"rows_eq", "customer_null_zero"} < datahub.shown().keys()


@pytest.mark.parametrize(("token", "advice"), [("a-secret\n", "token is current"), (None, "Give an access token")])
def test_a_refused_login_is_not_retried(datahub, token, advice):
    with pytest.raises(ServiceError, match=advice) as caught:
        DataHubClient(datahub.url, token).write([TAG])
    assert datahub.requests == 1
    assert "a-secret" not in str(caught.value)


@pytest.mark.parametrize(("status", "content_type"), [(200, "text/html"), (302, "text/plain"), (404, "text/plain")])
def test_the_web_app_is_not_taken_for_the_service(datahub, status, content_type):
    datahub.fail(status, content_type=content_type)
    with pytest.raises(ServiceError, match="does not answer as DataHub's metadata service"):
        client_of(datahub).write([TAG])
