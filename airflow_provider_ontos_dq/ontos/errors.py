"""The ways in which a call to Ontos fails that callers tell apart."""

from __future__ import annotations

from ..errors import ServiceError


class LoginRefused(ServiceError):
    """The workspace or the app did not accept the credentials."""


class MissingPermission(ServiceError):
    """The caller is known, and its Ontos role lacks a right. The message names the feature and the level."""


class NotFound(ServiceError):
    """The object does not exist, or no longer does."""


class NoSuchRoute(ServiceError):
    """This version of Ontos has no such route."""


class OutcomeUnknown(ServiceError):
    """A call that must not be repeated blindly may or may not have taken effect. Read before writing again."""
