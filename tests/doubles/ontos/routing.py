"""Requests, replies and routes."""

import json
import re
from dataclasses import dataclass
from datetime import datetime, timezone
from email.parser import BytesParser

READ, WRITE = "Read-only", "Read/Write"
JSON = "application/json"


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def file(self):
        """The name and text of the uploaded file."""
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        part = BytesParser().parsebytes(head + self.body).get_payload(0)
        return part.get_filename(), part.get_payload(decode=True).decode()


@dataclass
class Reply:
    status: int
    body: object = None
    content_type: str = JSON
    headers: tuple = ()

    def encode(self):
        if self.status == 204:
            return b""
        return (json.dumps(self.body) if self.content_type == JSON else self.body).encode()


class Refusal(Exception):
    def __init__(self, status, detail):
        self.reply = Reply(status, {"detail": detail})


def invalid(kind, *place):
    return Refusal(422, [{"type": kind, "loc": list(place), "msg": kind.replace("_", " ")}])


def route(method, pattern, feature=None, level=READ):
    """Marks a handler. ``{name}`` matches one segment of the decoded path, and ``{name*}`` several."""
    expression = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", re.sub(r"\{(\w+)\*\}", r"(?P<\1>.+)", pattern))

    def mark(handler):
        handler.route = (method, re.compile(f"/api{expression}"), feature, level)
        return handler

    return mark


def routes_of(part):
    return [
        (*member.route, getattr(part, name)) for name, member in vars(type(part)).items() if hasattr(member, "route")
    ]


def now():
    return datetime.now(timezone.utc).isoformat()
