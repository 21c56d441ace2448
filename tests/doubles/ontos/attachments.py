"""Quality items, notes and web links."""

from datetime import datetime, timezone
from statistics import mean
from uuid import uuid4

from .routing import WRITE, Refusal, Reply, invalid, now, route

FEATURE = "data-domains"
METADATA = {"short_description": None, "is_shared": False, "level": 50, "inheritable": True}
DEFAULTS = {
    "quality-items": dict.fromkeys(("title", "description", "checks_passed", "checks_total")) | {"source": "manual"},
    "rich-texts": METADATA,
    "links": METADATA,
}
REQUIRED = {
    "quality-items": ("dimension", "score_percent"),
    "rich-texts": ("title", "content_markdown"),
    "links": ("title", "url"),
}
CHOICES = {
    "dimension": "accuracy completeness conformity consistency coverage timeliness uniqueness other",
    "source": "manual dbt dqx great_expectations soda external",
}
LENGTHS = {"title": 255, "description": 2000, "short_description": 1000}
KIND = "(?P<kind>quality-items|rich-texts|links)"


def validated(fields):
    for name, value in fields.items():
        if name in CHOICES and value not in CHOICES[name].split():
            raise invalid("string_pattern_mismatch", "body", name)
        if name in LENGTHS and len(value or "") > LENGTHS[name]:
            raise invalid("string_too_long", "body", name)
        if isinstance(value, str) and "\0" in value:
            raise Refusal(500, "A string literal cannot contain NUL (0x00) characters.")
    if not 0 <= fields.get("score_percent", 0) <= 100:
        raise invalid("less_than_equal", "body", "score_percent")
    if "measured_at" in fields:
        moment = datetime.fromisoformat(fields["measured_at"]).astimezone(timezone.utc)
        return fields | {"measured_at": moment.isoformat().replace("+00:00", "Z")}
    return fields


def measured(item):
    return datetime.fromisoformat(item["measured_at"])


class Attachments:
    def __init__(self):
        self.rows = {kind: {} for kind in DEFAULTS}
        self.attached = {}
        """By an entity's id, the ids of the shared notes and links that are attached to it."""
        self.query_form = False

    def of(self, kind, entity_id):
        rows = [row for row in self.rows[kind].values() if row["entity_id"] == entity_id]
        return sorted(rows, key=measured, reverse=True) if kind == "quality-items" else rows

    def summary(self, entity_id):
        items = self.of("quality-items", entity_id)
        newest = {item["dimension"]: measured(item) for item in reversed(items)}
        latest = [item for item in items if measured(item) == newest[item["dimension"]]]
        scores = {item["dimension"]: item["score_percent"] for item in latest}
        return {
            "overall_score_percent": round(mean(scores.values()), 2) if items else 0.0,
            "items_count": len(items),
            "by_dimension": scores,
            "by_source": {
                source: round(mean(item["score_percent"] for item in latest if item["source"] == source), 2)
                for source in {item["source"] for item in latest}
            },
            "measured_at": items[0]["measured_at"] if items else None,
        }

    def add(self, kind, fields):
        if missing := [name for name in REQUIRED[kind] if name not in fields]:
            raise invalid("missing", "body", missing[0])
        stamps = {"id": str(uuid4()), "created_by": None, "updated_by": None, "created_at": now(), "updated_at": now()}
        when = {"measured_at": now()} if kind == "quality-items" else {}
        self.rows[kind][stamps["id"]] = DEFAULTS[kind] | validated(when | fields) | stamps
        return self.rows[kind][stamps["id"]]

    def entity_types(self, kind):
        """Later versions, which have the query form, also take notes and links on assets and concepts."""
        if kind == "quality-items":
            return ("data_domain", "data_product", "data_contract", "asset")
        return ("data_domain", "data_product", "data_contract", "dataset", *("asset", "concept") * self.query_form)

    def owner(self, request, kind, entity_id):
        """None where this version of Ontos does not have the form of route that was called."""
        query_form = self.query_form and kind != "quality-items"
        return request.query.get("entity_id") if query_form and not entity_id else None if query_form else entity_id

    def row(self, kind, key):
        if key not in self.rows[kind]:
            name = {"quality-items": "Quality item", "rich-texts": "Rich text", "links": "Link"}[kind]
            raise Refusal(404, f"{name} not found")
        return self.rows[kind][key]

    @route("GET", "/entities/{entity_type}/{entity_id}/quality-items/summary", FEATURE)
    def get_summary(self, request, entity_type, entity_id):
        return self.summary(entity_id)

    @route("GET", "/entities/{entity_type}(/{entity_id})?/" + KIND, FEATURE)
    def list(self, request, entity_type, entity_id, kind):
        limit = int(request.query.get("limit", 0))
        if limit > 500:
            raise invalid("less_than_equal", "query", "limit")
        owner = self.owner(request, kind, entity_id)
        return self.of(kind, owner)[: limit or None] if owner else None

    @route("GET", "/entities/{entity_type}(/{entity_id})?/metadata/merged", FEATURE)
    def merged(self, request, entity_type, entity_id):
        """An entity's own notes and links, and the shared ones that are attached to it."""
        if not (owner := self.owner(request, "rich-texts", entity_id)):
            return None
        attached = self.attached.get(owner, ())
        notes, links = (
            [row for row in self.rows[kind].values() if row["entity_id"] == owner or row["id"] in attached]
            for kind in ("rich-texts", "links")
        )
        sources = {row["id"]: f"shared:{owner}" if row["id"] in attached else owner for row in (*notes, *links)}
        return {"rich_texts": notes, "links": links, "documents": [], "sources": sources}

    @route("POST", "/entities/{entity_type}(/{entity_id})?/" + KIND, FEATURE, WRITE)
    def create(self, request, entity_type, entity_id, kind):
        owner = self.owner(request, kind, entity_id)
        if not owner:
            raise Refusal(405, "Method Not Allowed")
        fields = request.json
        if fields.get("entity_type") not in self.entity_types(kind):
            raise invalid("string_pattern_mismatch", "body", "entity_type")
        fields = validated(fields)
        if (fields.get("entity_type"), fields.get("entity_id")) != (entity_type, owner):
            raise Refusal(400, "Entity path does not match body")
        return Reply(201, self.add(kind, fields))

    @route("PUT", "/" + KIND + "/{key}", FEATURE, WRITE)
    def update(self, request, kind, key):
        self.row(kind, key).update(validated(request.json), updated_at=now())
        return self.row(kind, key)

    @route("DELETE", "/" + KIND + "/{key}", FEATURE, WRITE)
    def delete(self, request, kind, key):
        del self.rows[kind][self.row(kind, key)["id"]]
        return Reply(204)
