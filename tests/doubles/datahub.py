"""DataHub's metadata service on loopback, as far as its official client uses it, and that client as an oracle."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

ORACLE_PYTHON = Path(__file__).parents[2] / ".venvs/datahub/bin/python"


class DataHubDouble:
    token = "datahub-double-token"
    most_assertions = 500

    def __init__(self):
        self.aspects = {}
        """By URN and aspect name."""
        self.sent = []
        """Every proposal that was taken, as URN, aspect name and aspect."""
        self.requests = 0
        self.privileges = ["EDIT_ENTITY", "VIEW_ENTITY_PAGE"]
        self.feature_flags = {"logicalModelsEnabled": True}
        self._series = {}
        self._faults = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.double = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def connection(self, **extra):
        return json.dumps({"conn_type": "http", "host": self.url, "password": self.token, "extra": extra})

    def fail(self, status=503, *, about="", times=10**9, applied=False, content_type="application/json"):
        """Answers so to requests that mention ``about``. Status 0 drops the connection."""
        self._faults.append({"about": about, "times": times, "applied": applied, "answer": (status, content_type)})

    def heal(self):
        self._faults.clear()

    def events(self, urn=None):
        """Run events, the newest last."""
        found = (event for event in self._series.values() if urn in (None, event["assertionUrn"]))
        return sorted(found, key=lambda event: event["timestampMillis"])

    def assertions(self):
        return {urn: info for (urn, name), info in self.aspects.items() if name == "assertionInfo"}

    def shown(self):
        """Each assertion's newest result, by our check's name, else the rule's id, else the description."""
        labels = {
            urn: facts.get("ontos_dq.check") or facts.get("odcs.rule.id") or info["description"]
            for urn, info in self.assertions().items()
            for facts in [info.get("customProperties", {})]
        }
        return {labels[event["assertionUrn"]]: event["result"]["type"] for event in self.events()}

    def is_healthy(self):
        """The badge, as ``EntityHealthResolver`` works it out. Which 500 assertions it takes is not defined."""
        active = [urn for urn in self.assertions() if not self.aspects[urn, "status"]["removed"]][
            : self.most_assertions
        ]
        newest = {event["assertionUrn"]: event["result"]["type"] for event in self.events()}
        incidents = [info["status"]["state"] for (_, name), info in self.aspects.items() if name == "incidentInfo"]
        return "ACTIVE" not in incidents and all(newest.get(urn, "SUCCESS") == "SUCCESS" for urn in active)

    def answer(self, request, body):
        with self._lock:
            self.requests += 1
            mentions = unquote(request.path) + body.decode()
            fault = next((each for each in self._faults if each["times"] and each["about"] in mentions), None)
            if fault is None:
                return (*self._serve(request, body), "application/json")
            fault["times"] -= 1
            if fault["applied"]:
                self._serve(request, body)
            status, content_type = fault["answer"]
            return status, {"message": "A planted fault", "status": status}, content_type

    def _serve(self, request, body):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/config":
            return 200, {"noCode": "true", "versions": {"acryldata/datahub": {"version": "v1.7.0"}}}
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, {"message": "Unauthorized to perform this action."}
        if request.headers["X-RestLi-Protocol-Version"] != "2.0.0":
            return 400, {"message": "Unknown protocol version"}
        if request.command == "POST" and (url.path, query) == ("/aspects", {"action": "ingestProposal"}):
            return self._ingest(json.loads(body)["proposal"])
        if (request.command, url.path) == ("POST", "/api/graphql"):
            return 200, self._graphql(**json.loads(body))
        if request.command == "GET" and url.path.startswith("/aspects/"):
            urn, name = unquote(url.path.removeprefix("/aspects/")), query["aspect"]
            if (urn, name) in self.aspects or (name.endswith("Key") and any(urn == key[0] for key in self.aspects)):
                return 200, {"version": 0, "aspect": {f"com.linkedin.{name}": self.aspects.get((urn, name), {})}}
        return 404, {"message": "Not found"}

    def _graphql(self, query, variables):
        """Three fields of the schema. A user may ask only for their own privileges."""
        user = "urn:li:corpuser:airflow"
        if "getGrantedPrivileges" in query and user in variables.values():
            return {"data": {"getGrantedPrivileges": {"privileges": self.privileges}}}
        if "appConfig" in query and all(flag in query for flag in self.feature_flags) and self.feature_flags:
            return {"data": {"appConfig": {"featureFlags": self.feature_flags}}}
        if "me {" in query:
            return {"data": {"me": {"corpUser": {"urn": user}}}}
        return {"errors": [{"message": "Validation error (FieldUndefined)"}]}

    def _ingest(self, proposal):
        urn, name, text = proposal["entityUrn"], proposal["aspectName"], proposal["aspect"]["value"]
        if not text.isascii() or not urn.startswith(f"urn:li:{proposal['entityType']}:"):
            return 400, {"message": "Invalid proposal"}
        aspect = json.loads(text)
        if name == "assertionRunEvent":
            # The server's document id. An event with the same one replaces the earlier.
            partition = aspect.get("partitionSpec", {}).get("partition")
            self._series[aspect["timestampMillis"], urn, aspect.get("messageId"), partition] = aspect
        else:
            self.aspects[urn, name] = aspect
        self.sent.append((urn, name, aspect))
        return 200, {"value": urn}


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, answer, content_type = self.server.double.answer(self, body)
        if not status:
            self.close_connection = True
            return
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = serve

    def log_message(self, *_):
        pass


class Oracle:
    """acryl-datahub in a process of its own. Without its environment the test skips, or fails if CI is set."""

    def __init__(self, home):
        if not ORACLE_PYTHON.exists():
            reason = ".venvs/datahub is missing: run `make .venvs/datahub/.ready`"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        self._process = subprocess.Popen(
            [ORACLE_PYTHON, "-I", Path(__file__).with_name("datahub_oracle.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"HOME": str(home), "DATAHUB_TELEMETRY_ENABLED": "false"},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def ingest(self, path, **recipe):
        """What the ``odcs`` source writes for a file, by URN and aspect name."""
        return {(urn, name): aspect for urn, name, aspect in self._ask("ingest", path=str(path), **recipe)}

    def faults(self, proposals):
        return self._ask("faults", proposals=proposals)

    def _ask(self, function, **arguments):
        print(json.dumps([function, arguments]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())
