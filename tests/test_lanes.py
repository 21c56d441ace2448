"""The lists that choose the tests of `make test` keep up with the tests."""

import importlib
from pathlib import Path

import pytest

from . import lanes

PLACES = [*lanes.QUICK_ANYWAY, *(place for places in lanes.BY_PLACE.values() for place in places)]


@pytest.mark.parametrize("place", PLACES)
def test_a_listed_place_exists(place):
    path, _, test = place.partition("[")[0].partition("::")
    assert Path(__file__).parent.joinpath(path).exists()
    assert not test or hasattr(importlib.import_module(f"tests.{path.removesuffix('.py').replace('/', '.')}"), test)


@pytest.mark.parametrize(
    ("test_id", "fixtures", "own", "expected"),
    [
        ("tests/new/test_new.py::test_it", ["tmp_path"], [], {"quick"}),
        ("tests/new/test_new.py::test_it", ["world", "airflow"], [], {"airflow"}),
        ("tests/new/test_new.py::test_it", [], ["jvm"], set()),
        ("tests/plugin/test_new.py::test_it", ["airflow"], [], {"airflow", "quick"}),
        ("tests/plugin/test_new.py::test_it", ["airflow", "browser"], [], {"airflow", "browser"}),
    ],
)
def test_a_new_test_finds_its_lane(test_id, fixtures, own, expected):
    assert lanes.markers(test_id, fixtures, own) == expected
