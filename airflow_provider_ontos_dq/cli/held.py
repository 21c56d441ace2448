"""The ``held`` command, which lists what gates hold back, and ``release``, which lets a slice through or drops it."""

from __future__ import annotations

import argparse
import getpass
from collections.abc import Sequence
from typing import Any

from ..errors import InputError
from ..model.codec import dump_document
from ..model.decision import HeldSlice, HeldState
from ..reporting.text import table
from ..wording import listed, printable
from .history import open_history
from .sources import STORE_HELP, Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "held", "list the slices that gates hold back", _held)
    parser.add_argument("--store", required=True, help=STORE_HELP)
    parser.add_argument("--format", choices=("text", "json"), default="text", help="of standard output (default: text)")

    parser = add_command(commands, "release", "let a held slice through once, or drop it from the list", _release)
    parser.add_argument("--store", required=True, help=STORE_HELP)
    parser.add_argument("--schema", required=True, metavar="[CONTRACT/]NAME")
    parser.add_argument(
        "--partition", metavar="VALUE", help="or one segment, as `held` shows it (default: the table, checked whole)"
    )
    parser.add_argument("--dag", metavar="DAG_ID", help="(default: the command line, or the only DAG that holds it)")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="is recorded, with your login and the time")
    parser.add_argument("--dismiss", action="store_true", help="drop it from the list, unloaded")


def _row(held: HeldSlice) -> tuple[str, ...]:
    why = held.release.label if held.release else held.why
    since = held.since[:16].replace("T", " ")
    return held.schema, held.slice.label or "whole table", held.gate.label, held.state, since, why


def _held(options: argparse.Namespace) -> int:
    slices = open_history(options.store).held_slices()
    if options.format == "json":
        keys = {HeldState.RELEASED: "released", HeldState.GOOD: "good"}  # These wait only for a run.
        lists: dict[str, list[dict[str, Any]]] = {"held": [], "released": [], "good": []}
        for each in slices:
            lists[keys.get(each.state, "held")].append(each.to_json())
        print(dump_document(lists, indent=1))
    elif slices:
        slices = sorted(slices, key=lambda each: each.state is not HeldState.GOOD)  # What needs a person comes last.
        print("\n".join(table([("Schema", "Slice", "Gate", "State", "Since (UTC)", "Why"), *map(_row, slices)])))
    else:
        print("Nothing is held back.")
    return 0


def _chosen(slices: Sequence[HeldSlice], options: argparse.Namespace) -> list[HeldSlice]:
    """Return the slices that the flags name. Raises `InputError` if there are none, or if they are ambiguous."""
    own = [e for e in slices if options.schema in (e.schema, e.key) and options.dag in (None, e.gate.dag_id)]
    found = [each for each in own if options.partition in (each.slice.partition, each.slice.label)]
    found = [each for each in found if each.gate.dag_id is None] or found
    if not found:
        if names := list(dict.fromkeys(each.slice.partition or "the whole table" for each in own)):
            raise InputError(f"Of {options.schema}, only these are held back: {listed(names, 10)}. Check --partition.")
        raise InputError(f"Nothing of {options.schema} is held back. Compare --schema and --dag with `ontos-dq held`.")
    if len(dags := sorted({str(each.gate.dag_id) for each in found})) > 1:
        raise InputError(f"Several DAGs hold {found[0].label}: {listed(dags, 10)}. Choose one with --dag.")
    if len(keys := sorted({each.key for each in found})) > 1:
        raise InputError(f"The schema could be {' or '.join(keys)}. Write --schema as CONTRACT/NAME.")
    if not (options.dismiss or any(each.at_fault for each in found)):
        raise InputError(f"{found[0].label} is good, and needs no release. {found[0].why}")
    return [each for each in found if options.dismiss or each.at_fault]


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError) as error:
        raise InputError("A release records who gave it, and this user has no name. Set USER.") from error


def _release(options: argparse.Namespace) -> int:
    from ..decisions.ledger import Ledger

    history = open_history(options.store)
    done = Ledger(history.store).release(
        _chosen(history.held_slices(), options), _login(), options.reason, dismiss=options.dismiss
    )
    for each in done:
        print(printable(f"{each.label} ({each.gate.label}). {each.release and each.release.label}", 2000))
    if not options.dismiss:
        in_a_dag = "Wait for a run with recheck=True. Or clear the gate, which repeats the loads that it let through."
        print(f"It will be offered once. {in_a_dag if done[0].gate.dag_id else 'Run check with --recheck.'}")
    return 0
