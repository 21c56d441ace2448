"""Seeded stories of related tables, with reruns, kills and days side by side. ``STORIES=50`` plays more seeds.

The oracle is plain Python. A row is ``(day, id, amount, parent)``.
"""

import contextlib
import itertools
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from airflow_provider_ontos_dq.model.decision import GateSettings
from airflow_provider_ontos_dq.runner.engine.sail.delta import LocalTarget
from airflow_provider_ontos_dq.runner.main import run
from airflow_provider_ontos_dq.runner.output.quarantine.parting import Parting
from airflow_provider_ontos_dq.workflow.loading import rows_to_load

from .shop import PARENTS, row

SEEDS = range(*map(int, os.environ.get("STORIES", "2").split("-")))
SHAPES = [{"orders": None, "items": "orders"}, {"orders": "orders", "items": "orders"}, PARENTS]
DAYS = "abc"


def faults(tables, parents):
    """The rows that fail a blocking row check among these very tables."""
    ids = {name: Counter(each[1] for each in rows) for name, rows in tables.items()}
    return [
        (name, each)
        for name, rows in tables.items()
        for each in rows
        if each[2] < 0 or ids[name][each[1]] > 1 or (each[3] is not None and each[3] not in ids[parents[name]])
    ]


def after_loading(day, source, passing, parents):
    """The passing tables once they have the good rows of a day, and have lost the dependants of the others."""
    tables = {}
    for name, rows in source.items():
        kept = [each for each in passing[name] if each[0] != day]
        holders = Counter(each[1] for each in {*rows, *kept})
        tables[name] = [*kept, *(each for each in set(rows) if each[0] == day and holders[each[1]] == 1)]
    while lost := faults(tables, parents):
        tables = {name: [each for each in rows if (name, each) not in lost] for name, rows in tables.items()}
    return {name: sorted(rows, key=str) for name, rows in tables.items()}


class Killed(BaseException):
    """Like a lost driver, it lets nothing be cleaned up."""


@contextlib.contextmanager
def killed_at(commit):
    commits, save = itertools.count(), LocalTarget._commit

    def commit_or_die(target, writer):
        if next(commits) >= commit:
            raise Killed
        save(target, writer)

    with mock.patch.object(LocalTarget, "_commit", commit_or_die), contextlib.suppress(Killed):
        yield


class Story:
    def __init__(self, shop, seed):
        self.shop, self.rng, self.parents = shop, random.Random(seed), SHAPES[seed % len(SHAPES)]
        shop.has(self.parents)
        shop.budget, shop.settings = 70, GateSettings(per_partition=True)
        self.source = {name: [] for name in self.parents}
        self.loaded = {}
        """By table and day, the checked rows of the last run that was let through."""
        for day in DAYS:
            self.deliver(day)

    def deliver(self, day):
        """Give a day new rows. They mostly refer to that day or an earlier one."""
        rng, first = self.rng, 10 * DAYS.index(day)
        for name, parent in self.parents.items():
            rows = []
            for number in range(first, first + 6):
                to = 10 * rng.randint(0, first // 10) + rng.randrange(6) if parent and rng.random() < 0.6 else None
                rows.append(row(day, number, rng.choices([1, 2, -1], [4, 4, 1])[0], to))
            rows += rng.choice([[], [rows[0]], [row(day, rng.choice([1, 11, first + 2]), 3)]])
            self.source[name] = [each for each in self.source[name] if each[0] != day] + rows
        self.shop.holds(**self.source)

    def passing(self):
        return {name: self.shop.read(name, "passing") for name in self.parents}

    def check(self, *days):
        for result in self.shop.check(*days).values():
            checked = [each for each in self.source[result.schema] if each[0] == result.partition]
            assert result.passing.rows + result.quarantined == result.rows == len(checked)
            assert result.passing.committed <= (result.quarantined <= 0.7 * result.rows)
            if result.passing.committed:
                self.loaded[result.schema, result.partition] = checked

    def one_day(self, day):
        before = self.passing()
        expected = after_loading(day, self.source, before, self.parents)
        self.check(day)
        sizes = {name: sum(each[0] == day for each in rows) for name, rows in self.source.items()}
        is_within = all(sum(e[0] == day for e in expected[name]) >= 0.3 * size for name, size in sizes.items())
        assert self.passing() == (expected if is_within else before)

    def killed_and_retried(self, day):
        before = self.passing()
        expected = after_loading(day, self.source, before, self.parents)
        with killed_at(self.rng.randrange(2 * len(self.parents) + 1)):
            self.check(day)
        for name, rows in self.passing().items():
            now, old, new = ([e for e in each if e[0] == day] for each in (rows, before[name], expected[name]))
            assert now in (old, new)
        self.check(day)

    def side_by_side(self, days):
        with ThreadPoolExecutor(len(days)) as pool:
            list(pool.map(self.check, days))

    def assert_fit(self):
        passing = self.passing()
        assert faults(passing, self.parents) == []
        for (name, day), checked in self.loaded.items():
            failing = self.shop.read(name, "failing", "day", "id", "amount", "parent", "dq_state")
            stored = [*passing[name], *(each[:-1] for each in failing if each[-1] != "held")]
            assert Counter(each for each in stored if each[0] == day) == Counter(checked)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_row_of_a_loaded_slice_is_in_one_table_and_the_passing_tables_hold_no_failure(shop, seed):
    story = Story(shop, seed)
    rng = story.rng
    story.one_day("a")
    steps = ["side by side", "kill", "rerun", rng.choice(["range", "rerun", "kill"])]
    for step in rng.sample(steps, len(steps)):
        day = rng.choice("aab")
        story.deliver(day)
        if step == "side by side":
            story.side_by_side(rng.sample(DAYS, 2))
        elif step == "kill":
            story.killed_and_retried(day)
        elif step == "range":
            story.check(*DAYS)
        else:
            story.one_day(day)
        story.assert_fit()
    tables = {name: str(shop.folder / f"{name}_passing") for name in story.parents}
    report = run(shop.plan, shop.spec(tables=tables, quarantine={}), shop.checker.spark)[0]
    assert {check.violations or 0 for result in report.results for check in result.checks} == {0}


def test_an_item_that_a_kill_leaves_without_its_order_is_not_offered_and_the_retry_takes_it_out(shop):
    shop.has({"orders": None, "items": "orders"})
    items = [row("a", 1, 1, 1), row("a", 2, 1, 2), row("b", 3, 1, 2), row("b", 4, 1, 1)]
    shop.holds(orders=[row("a", 1), row("a", 2), row("b", 3)], items=items)
    shop.check("a")
    shop.holds(orders=[row("a", 1), row("a", 2, -1), row("b", 3)])
    write = Parting.write_passing

    def write_only_orders(parting):
        if parting.table.schema == "items":
            raise Killed
        write(parting)

    with mock.patch.object(Parting, "write_passing", write_only_orders), pytest.raises(Killed):
        shop.check("a")
    assert (shop.ids()[0], shop.ids("items")[0]) == ([1], [1, 2])
    shop.check("b")
    table = next(each for each in shop.plan.tables if each.schema == "items")
    query = rows_to_load(table, shop.report, shop.decision)
    assert [each["id"] for each in shop.checker.spark.sql(query).collect()] == [4]
    shop.check("a")
    assert shop.ids("items") == ([1, 4], [2, 3])


@pytest.fixture
def rival(shop, monkeypatch):
    """Lets another run start and end after this one has sifted its rows, as on Databricks, where none waits."""
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    write = Parting.write_failing

    def during_the_next_run(step):
        def first_the_rival(parting):
            monkeypatch.setattr(Parting, "write_failing", write)
            step()
            write(parting)

        monkeypatch.setattr(Parting, "write_failing", first_the_rival)

    return during_the_next_run


def test_of_two_runs_that_bring_one_key_at_once_the_later_gives_way(shop, rival):
    shop.holds(orders=[row("a", 1), row("a", 2)])
    rival(lambda: (shop.holds(orders=[row("b", 1)]), shop.check("b")))
    report = run(shop.plan, shop.spec("a"), shop.checker.spark)[0]
    assert (report.verdict, report.results[0].passing.committed) == ("broken", False)
    assert shop.read("orders", "passing") == [row("a", 2), row("b", 1)]
    assert shop.check("a", versions={"orders": 0})["orders"].quarantined == 1


def test_a_row_whose_order_another_run_takes_out_meanwhile_does_not_stay(shop, rival):
    shop.has({"orders": None, "items": "orders"})
    shop.holds(orders=[row("a", 1), row("a", 2), row("b", 3)], items=[row("a", 1, 1, 1), row("b", 2, 1, 2)])
    shop.check("a")
    rival(lambda: (shop.holds(orders=[row("a", 1), row("a", 2, -1)]), shop.check("a")))
    assert run(shop.plan, shop.spec("b", max_active_tables=1), shop.checker.spark)[0].verdict == "broken"
    assert (shop.ids(), shop.ids("items")) == (([1, 3], [2]), ([1], [2]))
