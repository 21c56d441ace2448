"""Holds the list of held slices, and what is offered, to a simple model over generated histories."""

import itertools
import random
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta

import pytest

from airflow_provider_ontos_dq.store.folder import FolderStore
from tests.store.test_stores import bucket, double, store, workspace  # noqa: F401

from .gates import OneGate, broken, report, result


@dataclass(eq=False)
class Run:
    id: str
    own: list
    grain: str
    added: tuple = ()
    found: dict = None
    """For each partition, the bad rows that its job saw. None if the job broke."""
    report: object = None


class Model:
    """A slice is held from when a gate does not let it through until one run offers it or a person dismisses it."""

    def __init__(self, per_partition):
        self.per_partition = per_partition
        self.held, self.released, self.dismissed, self.owner = set(), set(), set(), {}

    def decide(self, run):
        ours = [name for name in run.found if self.owner.get(name, run.id) == run.id and name not in self.dismissed]
        good = {name for name, bad in run.found.items() if bad == 0 or (bad and name in self.released)}
        is_broken = None in run.found.values()
        is_closed = is_broken or not (self.per_partition or good >= set(run.own))
        offered = set() if is_closed else good.intersection(ours)
        self.owner |= dict.fromkeys(offered, run.id)
        self.held = (self.held | set(ours)) - self.owner.keys()
        return offered


class History:
    def __init__(self, seed, folder):
        self.random, self.model = random.Random(seed), Model(per_partition=seed % 2 == 0)
        self.gate = OneGate(FolderStore(folder), recheck=True, per_partition=self.model.per_partition)
        self.days = (str(date(2026, 1, 1) + timedelta(n)) for n in itertools.count())
        self.bad, self.runs, self.grain, self.offers = {}, [], "day", defaultdict(set)

    def start(self):
        days = [next(self.days) for _ in range(self.random.choice([1, 1, 3]))]
        own = days if self.grain == "day" else [f"{day}T07" for day in days]
        self.bad |= {name: self.random.choice([0, 0, 1, 2]) for name in own}
        self.runs.append(Run(f"run {len(self.runs)}", own, self.grain))
        self.check(self.runs[-1], self.random.random() < 0.15)
        return self.runs[-1]

    def check(self, run, breaks=False):
        run.added = self.gate.to_recheck(run.id, *run.own, grain=run.grain)
        claimed = {name for name, owner in self.model.owner.items() if owner == run.id}
        fitting = {name for name in self.model.held | claimed if ("T" in name) == (run.grain == "hour")}
        assert list(run.added) == sorted(fitting - set(run.own))
        run.found = {name: None if breaks else self.bad[name] for name in (*run.added, *run.own)}
        run.report = report(*(broken(name) if breaks else result(name, bad) for name, bad in run.found.items()))

    def decide(self, run):
        offered = set(self.gate.decide(run.id, run.report, rechecked=run.added).partitions)
        assert offered == self.model.decide(run)
        for name in offered:
            self.offers[name].add(run.id)

    def is_settled(self, run):
        """Return True if it loaded its own slices at once, or one was dismissed. A clear then means to load anew."""
        return any(name in self.model.dismissed or self.model.owner.get(name) == run.id for name in run.own)

    def step(self):
        action = self.random.choice(
            ["run", "run", "start", "gate", "gate", "clear", "mend", "release", "drop", "grain"]
        )
        runs = [run for run in self.runs if not self.is_settled(run)]
        waiting = [each for each in self.gate.held() if each.at_fault]
        if action in ("run", "start"):
            run = self.start()
            if action == "run":
                self.decide(run)
        elif action == "gate" and self.runs:
            self.decide(self.random.choice([*runs, *(run for run in self.runs if self.claims(run))] or [self.start()]))
        elif action == "clear" and (runs := [*runs, *(run for run in self.runs if self.claims(run))]):
            self.check(run := self.random.choice(runs))
            self.decide(run)
        elif action == "mend" and (bad := [n for n, bad in self.bad.items() if bad and n not in self.model.released]):
            self.bad[self.random.choice(bad)] = 0
        elif action == "release" and (
            slices := [e for e in waiting if e.can_be_released and self.bad[e.slice.partition]]
        ):
            self.gate.release((chosen := self.random.choice(slices)).label)
            self.model.released.add(chosen.slice.partition)
        elif action == "drop" and waiting and self.random.random() < 0.4:
            self.gate.release((chosen := self.random.choice(waiting)).label, dismiss=True)
            self.model.held.remove(chosen.slice.partition)
            self.model.released.discard(chosen.slice.partition)
            self.model.dismissed.add(chosen.slice.partition)
        elif action == "grain" and self.random.random() < 0.5:
            self.grain = "hour" if self.grain == "day" else "day"
        assert {each.slice.partition for each in self.gate.held()} == self.model.held

    def claims(self, run):
        """Return True if it has offered an old slice, and a clear would not change what becomes of its own."""
        is_plain = all(self.bad[name] == 0 and run.found[name] == 0 for name in run.own)
        is_plain &= not self.model.dismissed.intersection(run.own)
        return is_plain and any(self.model.owner.get(name) == run.id for name in run.added)


@pytest.mark.parametrize("seed", range(12))
def test_no_slice_is_dropped_or_offered_by_two_runs(tmp_path, seed):
    history = History(seed, tmp_path)
    for _ in range(60):
        history.step()
    for run in [run for run in history.runs if not history.is_settled(run)]:
        history.decide(run)
    history.bad |= {name: 0 for name in history.bad if name not in history.model.released}
    for grain in ("day", "hour"):
        own = "2026-12-01" if grain == "day" else "2026-12-02T07"
        history.bad[own] = 0
        history.check(run := Run(f"last {grain}", [own], grain))
        history.decide(run)

    assert history.gate.held() == []
    assert {name: len(runs) for name, runs in history.offers.items()} == dict.fromkeys(
        history.bad.keys() - history.model.dismissed, 1
    )


@pytest.mark.parametrize("store", ["folder", "volume"], indirect=True)
def test_of_runs_that_decide_at_once_one_offers_each_old_day(store):  # noqa: F811
    gate, old = OneGate(store, recheck=True, per_partition=True), ("2026-01-01", "2026-01-02")
    gate.decide("first", *(result(day, bad=1) for day in old))
    gate.release("orders, 2026-01-02")
    days = [f"2026-02-0{n}" for n in range(1, 7)]
    reports = {day: report(result(old[0]), result(old[1], bad=1), result(day, bad=day == days[0])) for day in days}
    together = threading.Barrier(len(days))

    def decide(day):
        together.wait()
        return gate.decide(day, reports[day], rechecked=old).partitions

    with ThreadPoolExecutor(len(days)) as pool:
        offered = list(pool.map(decide, days))
        assert Counter(itertools.chain(*offered)) == Counter([*old, *days[1:]])
        assert list(pool.map(decide, days)) == offered
    assert gate.states() == {f"orders, {days[0]}": "waiting"}
