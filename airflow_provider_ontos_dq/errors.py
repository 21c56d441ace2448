"""The errors a user can act on. Each message names what is wrong and what to do."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .runner.plan import Plan


class OntosDqError(Exception):
    """Base of every error this package raises on purpose."""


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
    """A remote service could not be reached or refused a call. ``status`` is its HTTP status, if it answered."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotStored(OntosDqError):
    """The store holds nothing at that path."""
