"""The one running stack that every module of the scheduler lane shares."""

import os
import signal
from urllib.parse import urlencode

import pytest

from tests.browser import DEADLINE_MS, browser, new_page  # noqa: F401
from tests.doubles.databricks import DatabricksDouble
from tests.scheduler.stack import Stack, postgres_programs


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    if not postgres_programs():
        reason = "The scheduler lane needs PostgreSQL in /usr/lib/postgresql: apt-get install postgresql"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    home = tmp_path_factory.mktemp("airflow")
    running = Stack(home, ontos_dq__store="/Volumes/main/dq/runs", ontos_dq__store_conn_id="databricks_shown")
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # A cancelled CI job cleans up too.
    try:
        running.start()
        yield running
    finally:
        running.stop()
        signal.signal(signal.SIGTERM, handler)


@pytest.fixture(scope="package")
def shown_workspace(stack):
    """The Databricks whose volume the API server shows."""
    with DatabricksDouble(stack.home / "scenes/shown") as databricks:
        stack.add_connection("databricks_shown", databricks.connection)
        yield databricks


@pytest.fixture
def visit(stack, new_page):  # noqa: F811
    """Opens a page in a new tab. The last one is closed, as it may be about to load again by itself."""
    context = new_page(viewport={"width": 1440, "height": 900}).context
    context.add_cookies([{"name": "_token", "value": stack.token, "url": stack.url}])
    context.set_default_timeout(DEADLINE_MS)

    def go_to(path, **query):
        context.pages[0].close()
        page = context.new_page()
        page.goto(f"{stack.url}{path}?{urlencode(query)}")
        return page

    return go_to
