"""Says in plain Python what is wrong with rows that a gate lets through. It uses nothing of the provider."""

from collections import Counter, defaultdict

from . import cases


def visible(case, step):
    """The rows of the checked version that meet the filter."""
    rows = step.rows if step.version is None else case.steps[step.version].rows
    return [row for row in rows if not case.filtered or row["region"] != "test"]


def asked_for(case, step):
    """The rows that an open gate vouches for. After ``last_good`` those are all; after a version, the newer ones."""
    rows = [row for row in visible(case, step) if not step.days or str(row["day"]) in step.days]
    if isinstance(step.changed_since, int):
        return [row for row in rows if row not in case.steps[step.changed_since].rows]
    return rows


def _rules(case, step):
    """Each blocking rule, with the percentage of a slice that may break it."""
    given, keys = step.overrides, Counter(row["id"] for row in visible(case, step))
    yield "password", 0, lambda row: not row["password"].endswith("-ok")
    if cases.WAIVER not in given:
        yield "amount", 30 * (cases.TOLERANCE in given), lambda row: row["amount"] < 0
    if cases.STRICTER in given:
        yield "note", 1 * (cases.NOTE_TOLERANCE in given), lambda row: row["note"] is None
    if "keys" in case.features and cases.KEY_WAIVER not in given:
        yield "key", 0, lambda row: keys[row["id"]] > 1
    if "unchecked rule" in case.features and cases.UNCHECKED_WAIVER not in given:
        yield "rule that did not run", 0, lambda row: True


def violations(case, step, rows, tolerant=True):
    """The blocking rules that these rows break, in each of their slices."""
    slices = defaultdict(list)
    for row in rows:
        slices[row["day"] if step.days else None, row["region"] if case.split else None].append(row)
    return [
        (name, where)
        for name, tolerance, breaks in _rules(case, step)
        for where, own in slices.items()
        if 100 * sum(map(breaks, own)) > tolerance * tolerant * len(own)
    ]


def must_open(case, step):
    """Whether nothing could close the gate. A gate that never opened would meet every other rule."""
    days = {str(row["day"]) for row in asked_for(case, step)}  # After a version, each day must have new rows.
    has_rows = bool(days) and days.issuperset(step.days)
    stays_broken = "no gate" in case.features and "breaks" in (step.fault or "")  # A sensor starts no new job.
    return (
        has_rows
        and not (case.users_table or stays_broken)
        and not violations(case, step, visible(case, step), tolerant=False)
    )
