import gzip
import json
import shutil

import pytest

from . import state
from .installation import installation
from .samples import RELEASES


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    """The folder of one release's samples."""
    return request.param


@pytest.fixture
def site(release, airflow, tmp_path):
    """An installation that has just been upgraded, with the release's store, its jobs and its results in Ontos."""
    shutil.copytree(release / "files", tmp_path, dirs_exist_ok=True)
    with installation(airflow, tmp_path) as site:
        # The sample's wheel is empty. A job would be given it if the runner had not changed since the release.
        shutil.copytree(release / "store", site.store, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.whl"))
        for file in site.store.rglob("*.json"):
            file.write_text(state.filled_in(file.read_text(), site))
        for file in site.store.rglob("*.gz"):
            file.write_bytes(gzip.compress(state.filled_in(file.read_text(), site).encode()))
        state.restore_jobs(site.databricks, _read(release / "databricks.json", site))
        state.restore_results(site.ontos, _read(release / "ontos.json", site))
        yield site


@pytest.fixture
def recorded(release, site):
    """Reads a sample, with the paths and ports of this installation."""
    return lambda name: _read(release / name, site)


def _read(file, site):
    return json.loads(state.filled_in(file.read_text(), site))
