"""Sampling reads only the partitions that fail, and in a very large run only the newest of them."""

from datetime import UTC, datetime, timedelta

import pytest

from airflow_provider_ontos_dq import Partitioning
from airflow_provider_ontos_dq.workflow.row_choice import partitions_between
from tests.checking import by_name

START = datetime(2020, 1, 1, tzinfo=UTC)
PLAN = """
- name: t
  properties: [{name: at, partitioned: true}, {name: v, required: true}, {name: id, unique: true}, {name: region}]
"""


def run(checker, step, count, partitioning, fails=lambda number: True, spell=lambda moment: moment):
    """Each partition has two rows. Where it ``fails``, one lacks v. Those of the first partition share an id."""
    moments = [START + number * step for number in range(count)]
    rows = {
        "at": [spell(moment) for moment in moments] * 2,
        "v": [None if fails(number) else 1 for number in range(count)] + [1] * count,
        "id": [*range(count), 0, *range(count + 1, 2 * count)],
        "region": ["emea"] * count + ["apac"] * count,
    }
    ends = [moment if partitioning.grain == "hour" else moment.date() for moment in (moments[0], moments[-1])]
    partitions = partitions_between(tuple(ends), partitioning)
    return checker.run(checker.plan(PLAN), {"t": rows}, partitions=partitions, partitioning=partitioning).results


def sampled(results, name):
    return [int(sample["key"]["id"]) for result in results for sample in by_name(result)[name].samples]


@pytest.mark.parametrize("every", [7, 50], ids=["one range around them", "a range for each"])
@pytest.mark.parametrize("spell", [lambda moment: moment, lambda moment: str(moment.date())], ids=["moments", "text"])
def test_each_failed_day_has_its_own_sample(checker, every, spell):
    results = run(checker, timedelta(days=1), 365, Partitioning(), lambda number: number % every == 3, spell)
    assert sampled(results, "t.v.required") == list(range(3, 365, every))


@pytest.mark.parametrize(
    ("step", "count", "partitioning", "first"),
    [
        (timedelta(hours=1), 1000, Partitioning(grain="hour"), 0),
        (timedelta(hours=1), 1001, Partitioning(grain="hour"), 971),
        (timedelta(days=1), 501, Partitioning(split_by=["region"]), 471),
        (timedelta(days=1), 1001, Partitioning(), 0),
    ],
)
def test_a_run_of_many_hours_or_segments_samples_each_checks_newest_failures(checker, step, count, partitioning, first):
    results = run(checker, step, count, partitioning)
    assert (sampled(results, "t.v.required"), sampled(results, "t.id.unique")) == (list(range(first, count)), [0, 0])
    assert sum(by_name(result)["t.v.required"].violations for result in results) == count
    assert sum(any("newest 30 partitions" in note for note in result.notes) for result in results) == first
