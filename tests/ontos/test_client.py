import threading

import pytest

from airflow_provider_ontos_dq.errors import InputError, ServiceError
from airflow_provider_ontos_dq.ontos.client import OntosClient, client_from_environment
from airflow_provider_ontos_dq.ontos.errors import LoginRefused, MissingPermission, NoSuchRoute, OutcomeUnknown
from airflow_provider_ontos_dq.ontos.login import BearerToken, ServicePrincipal
from tests.doubles.ontos.fixtures import client_of

NOTE = {"title": "A note", "content_markdown": "Text"}
LINKS = "SELECT ?entity WHERE { ?entity <http://ontos.app/ontology#semanticAssignment> ?iri } ORDER BY ?entity"


def oauth_client(ontos, secret=None):
    return OntosClient(
        ontos.url, ServicePrincipal(ontos.url, ontos.client_id, secret or ontos.client_secret), backoff=0
    )


def test_threads_share_one_token_and_a_pool_of_connections(ontos):
    client = oauth_client(ontos)
    assert client.each(lambda _: client.version(), range(60)) == ["1.0.0"] * 60
    assert ontos.count("/oidc/v1/token") == 1
    assert ontos.connections <= 9


def test_reads_run_at_the_same_time(ontos, client):
    together = threading.Barrier(4, timeout=60)
    ontos.before("/version", together.wait, times=4)
    client.each(lambda _: client.version(), range(4))
    assert not together.broken


def test_renews_a_token_before_it_expires(ontos):
    ontos.token_seconds = 0
    client = oauth_client(ontos)
    client.version(), client.version()
    assert (ontos.count("/oidc"), ontos.count("/version")) == (2, 2)


@pytest.mark.parametrize("how", ["401", "redirect", "page"])
def test_a_write_outlasts_a_revoked_token_and_is_made_once(ontos, how):
    ontos.turns_away = how
    client = oauth_client(ontos)
    client.attachments("rich-texts", "c")
    ontos.expire_tokens()
    client.attach("rich-texts", "c", NOTE)
    assert len(ontos.notes("c")) == 1


def test_outlasts_an_outage_of_the_token_endpoint(ontos):
    ontos.fail("/oidc", 503, times=2)
    assert oauth_client(ontos).version() == "1.0.0"


def test_a_wrong_secret_is_refused_once_and_not_repeated_back(ontos):
    with pytest.raises(LoginRefused, match="OAuth secret") as refusal:
        oauth_client(ontos, "hunter2").version()
    assert "hunter2" not in str(refusal.value)
    assert ontos.count() == 1


@pytest.mark.parametrize(
    ("how", "words"),
    [("401", "answered 401"), ("redirect", "login page"), ("page", "web page"), ("no-identity", "answered 400")],
)
def test_a_refused_token(ontos, how, words):
    ontos.turns_away = how
    with pytest.raises(LoginRefused, match=f"refused the login.*{words}.*CAN USE") as refusal:
        OntosClient(ontos.url, BearerToken("hunter2")).models()
    assert "hunter2" not in str(refusal.value)
    assert ontos.requests == ["GET /api/semantic-models"]


def test_a_netrc_entry_does_not_replace_the_token(ontos, client, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert client.version() == "1.0.0"


def test_names_the_missing_permission(ontos, client):
    ontos.use_role("reader")
    with pytest.raises(MissingPermission, match="Read/Write on the feature 'data-domains'"):
        client.attach("links", "c", {"title": "t", "url": "u"})


def test_an_unreachable_server_is_named(ontos, client):
    ontos.stop()
    for call in (client.models, lambda: client.change_status("c", "active")):
        with pytest.raises(ServiceError, match=f"Cannot reach Ontos at {ontos.url}") as error:
            call()
        assert not isinstance(error.value, OutcomeUnknown)


def test_a_server_that_does_not_answer_times_out(ontos):
    release = threading.Event()
    ontos.before("/version", release.wait)
    try:
        with pytest.raises(ServiceError, match="Timeout"):
            client_of(ontos, timeout=0.05, retries=0).version()
    finally:
        release.set()


@pytest.mark.parametrize("status", [429, 500, 502, 503, None])
def test_reads_are_retried_a_limited_number_of_times(ontos, client, status):
    ontos.fail("/version", status, times=3)
    assert client.version() == "1.0.0"
    ontos.fail("/version", status, times=None)
    with pytest.raises(ServiceError):
        client.version()
    assert ontos.count() == 8


@pytest.mark.parametrize("status", [500, 502, 503, 504, None])
def test_a_post_whose_answer_is_lost_is_not_sent_again(ontos, client, status):
    ontos.fail("POST", status, applied=True)
    with pytest.raises(OutcomeUnknown):
        client.attach("rich-texts", "c", NOTE)
    assert len(ontos.notes("c")) == 1


def test_a_throttled_post_is_sent_again(ontos, client):
    ontos.fail("POST", 429, headers={"Retry-After": "0"})
    client.attach("rich-texts", "c", NOTE)
    assert len(ontos.notes("c")) == 1


def test_null_is_no_route_and_never_an_empty_list(client):
    with pytest.raises(NoSuchRoute):
        client.entity_links("uc_table", "a/b")


def test_an_answer_of_another_service_is_refused(ontos, client):
    ontos.fail("/semantic-models", 200, body={"hello": "world"})
    with pytest.raises(ServiceError, match="not what Ontos"):
        client.models()


def test_a_query_reads_past_the_row_cap_while_the_graph_changes(ontos, client):
    for number in range(1100):
        ontos.link("uc_table", f"a.b.t{number:04}", "urn:x")
    ontos.before("query", lambda: None)
    ontos.before("query", lambda: ontos.unlink("uc_table", "a.b.t0000", "urn:x"))
    assert client.select(LINKS) == [{"entity": f"urn:ontos:uc_table:a.b.t{number:04}"} for number in range(1, 1100)]


@pytest.mark.parametrize("suffix", ["/", "/api", "/api/", "/?o=1"])
def test_takes_the_url_as_people_paste_it(ontos, suffix):
    assert OntosClient(f" {ontos.url}{suffix}", BearerToken(f"{ontos.token}\n")).version() == "1.0.0"


@pytest.mark.parametrize("url", ["", "ftp://127.0.0.1", "http://127.0.0.1:port", "http://me:hunter2@127.0.0.1"])
def test_refuses_a_bad_url(url):
    with pytest.raises(InputError, match="The Ontos URL") as error:
        OntosClient(url)
    assert "hunter2" not in str(error.value)


def test_refuses_a_token_that_cannot_be_a_header():
    with pytest.raises(InputError, match="token alone"):
        BearerToken("Bearer abc")


def test_credentials_from_the_environment(ontos, monkeypatch):
    for name in ("ONTOS_TOKEN", "DATABRICKS_HOST", "DATABRICKS_CLIENT_ID", "DATABRICKS_CLIENT_SECRET"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(LoginRefused, match="No credentials"):
        client_from_environment(ontos.url).version()
    monkeypatch.setenv("DATABRICKS_CLIENT_ID", ontos.client_id)
    with pytest.raises(InputError, match="DATABRICKS_HOST and DATABRICKS_CLIENT_SECRET"):
        client_from_environment(ontos.url)
    monkeypatch.setenv("DATABRICKS_HOST", ontos.url)
    monkeypatch.setenv("DATABRICKS_CLIENT_SECRET", ontos.client_secret)
    assert client_from_environment(ontos.url).version() == "1.0.0"
    monkeypatch.setenv("ONTOS_TOKEN", ontos.token)
    assert client_from_environment(ontos.url).version() == "1.0.0"
    assert ontos.count("/oidc") == 1
