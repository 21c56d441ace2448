"""Opens each Parquet table in a folder on JVM Spark, and writes how that compares with Spark's own reading."""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from airflow_provider_ontos_dq.runner.engine.spark.parquet import read_parquet
from tests.proof.on_jvm import INTERPRETED, SETTINGS

WRITTEN_BY_SPARK = {"spark": "1 AS a, 'x' AS b, 1.5 AS c", "spark-interval": "INTERVAL 3 MONTH AS a"}


def compared(spark, path):
    jobs = spark.sparkContext._jsc.sc().dagScheduler().numTotalJobs
    before = jobs()
    ours = read_parquet(spark, str(path))
    took_a_job, theirs = jobs() > before, spark.read.option("mergeSchema", "true").parquet(str(path))
    found = [(each.schema, sorted(each.toJSON().collect())) for each in (ours, theirs)]
    return {"same": found[0] == found[1], "took a job": took_a_job}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with SparkSession.builder.config(map=SETTINGS | INTERPRETED).getOrCreate() as session:
        for name, columns in WRITTEN_BY_SPARK.items():
            session.sql(f"SELECT {columns}").write.parquet(str(folder / "tables" / name))
        answers = {path.name: compared(session, path) for path in (folder / "tables").iterdir()}
        (folder / "answers.json").write_text(json.dumps(answers))
