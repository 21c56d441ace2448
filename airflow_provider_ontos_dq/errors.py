"""The errors that this package raises, on the cluster too. Each message names what is wrong and what to do."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .model.plan import Plan


class OntosDqError(Exception):
    """Base of the errors that reach a user."""


class InputError(OntosDqError):
    """A shape, contract, file or argument is wrong. Trying again will not help."""


class ShapesUnreadable(InputError):
    """The contracts were found but the shapes were not usable.

    ``plan`` has one broken check for each selected table, so that the failure can be published.
    """

    def __init__(self, message: str, plan: Plan) -> None:
        super().__init__(message)
        self.plan = plan


class ServiceError(OntosDqError):
    """A remote service could not be reached or refused a call.

    ``status`` is its HTTP status, if it answered. ``retry_after`` is the number of seconds it asked us to wait.
    """

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class NotStored(OntosDqError):
    """The store holds nothing at that path."""


class NotCheckable(Exception):
    """A constraint or rule is valid, but cannot be checked on a table. The compiler lists it as unchecked."""


class InvalidShape(Exception):
    """A shape breaks SHACL's syntax rules. The compiler lists the constraint as unchecked."""


class InvalidRule(Exception):
    """A contract's rule is wrong or incomplete. ``key`` is the key whose line the message points at."""

    def __init__(self, problem: str, key: str = "") -> None:
        super().__init__(problem)
        self.key = key


class BrokenCheck(Exception):
    """A check cannot run on this table or engine, so its status is ``broken``. The message says what to do."""
