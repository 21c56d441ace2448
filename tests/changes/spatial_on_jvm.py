"""Writes what remains of a feed of points, and of one of variants. Its environment has no Airflow."""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from airflow_provider_ontos_dq.runner.engine.change_log import present_rows
from tests.proof.on_jvm import INTERPRETED, SETTINGS

ORIGIN, ELSEWHERE = "0101000000" + "00" * 16, "0101000000" + "000000000000F03F" * 2
EVENTS = [
    (ORIGIN, 1, "insert"),
    (ELSEWHERE, 1, "insert"),
    (ORIGIN, 2, "update_preimage"),
    (ELSEWHERE, 2, "update_postimage"),
]
VARIANTS = [
    *((1, "1", 1, "insert"), (1, "1", 2, "update_preimage"), (1, "1.0", 2, "update_postimage")),
    *((2, "1", 1, "insert"), (2, '"1"', 1, "insert"), (2, "1", 2, "delete")),
]
"""The values of an id have the same text."""


def main(answer):
    settings = SETTINGS | INTERPRETED | {"spark.sql.geospatial.enabled": "true"}
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    point = "st_geomfromwkb(unhex(wkb))"
    feed = spark.sql(f"FROM VALUES {', '.join(map(str, EVENTS))} t(wkb, _commit_version, _change_type) SELECT *")
    feed = feed.selectExpr(f"{point} AS place", f"array(named_struct('at', {point})) AS stops", "*").drop("wkb")
    rows = present_rows(feed, ["place", "stops"]).selectExpr("hex(st_asbinary(place))").collect()
    feed = spark.sql(f"FROM VALUES {', '.join(map(str, VARIANTS))} t(id, v, _commit_version, _change_type) SELECT *")
    feed = feed.selectExpr("id", "parse_json(v) AS v", "_commit_version", "_change_type")
    kinds = present_rows(feed, ["id", "v"]).orderBy("id").selectExpr("schema_of_variant(v)").collect()
    answer.write_text(json.dumps([[place == ELSEWHERE for (place,) in rows], [kind for (kind,) in kinds]]))
    spark.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
