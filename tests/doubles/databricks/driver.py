"""The process of one wheel task. A script: it runs in an environment that has neither the tests nor the provider."""

import dataclasses
import errno
import importlib
import importlib.metadata
import json
import os
import re
import runpy
import sys
import traceback
from pathlib import Path

SERVERLESS_SETTINGS = {
    "spark.databricks.execution.timeout",
    "spark.sql.ansi.enabled",
    "spark.sql.files.maxPartitionBytes",
    "spark.sql.legacy.timeParserPolicy",
    "spark.sql.session.timeZone",
    "spark.sql.shuffle.partitions",
}


def plain_name(name):
    """A table's name without its quoting and case."""
    parts = re.findall(r"`((?:[^`]|``)*)`|([^.`]+)", name)
    return ".".join(quoted.replace("``", "`") or bare for quoted, bare in parts).lower()


def hide_what_is_not_installed(request):
    hidden = ["airflow", "airflow_provider_ontos_dq", "rdflib"]
    pins = dict(requirement.split("==") for requirement in request["requirements"])
    if "databricks-labs-dqx" not in pins:
        hidden.append("databricks.labs.dqx")
    if request["engine"] == "jvm":
        for name, version in pins.items():
            if importlib.metadata.version(name) != version:
                raise RuntimeError(f"Library installation failed: {name}=={version} is not available.")
    sys.modules.update(dict.fromkeys(hidden))


def serve_tables(request):
    """Open-source Spark has neither Delta nor a catalog of three-part names, so a stand-in serves both."""
    delta = runpy.run_path(str(Path(__file__).with_name("delta.py")))
    catalog = delta["Catalog"](request["tables"], request["details"], request["catalog"])
    delta["install"](catalog, driver_disk=Path.cwd())
    runpy.run_path(str(Path(__file__).with_name("governance.py")))["install"](catalog)


def refuse_renames_in_volumes():
    """A volume is a FUSE mount, on which users report ENOSYS for both a rename and a link."""

    def refusing(call):
        def checked(source, target, **options):
            if "/Volumes/" in os.fspath(target):
                raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS), os.fspath(target))
            return call(source, target, **options)

        return checked

    os.rename, os.replace, os.link = map(refusing, (os.rename, os.replace, os.link))


def restrict_to_serverless():
    from pyspark.errors import AnalysisException
    from pyspark.sql.connect.conf import RuntimeConf
    from pyspark.sql.connect.dataframe import DataFrame

    def refuse(*_, **__):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] This is not supported on serverless compute.")

    for method in ("cache", "persist", "checkpoint", "localCheckpoint", "createGlobalTempView"):
        setattr(DataFrame, method, refuse)
    set_setting = RuntimeConf.set

    def set_if_allowed(conf, key, value):
        if key not in SERVERLESS_SETTINGS:
            raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available.")
        set_setting(conf, key, value)

    RuntimeConf.set = set_if_allowed


def switch_to_sail(request):
    """Have the runner read its specification as a local one, with a path for each registered table."""
    module = importlib.import_module(f"{request['package']}.model.spec")
    read_spec = module.RunSpec.from_json

    def from_json(text):
        spec = read_spec(text)
        store = next(folder for folder in Path(request["arguments"][0]).parents if (folder / "plans").is_dir())
        plan = json.loads((store / "plans" / spec.plan / "plan.json").read_text())
        paths = {
            f"{table['contract']}/{table['schema']}": request["tables"][plain_name(table["table"])]
            for table in plan["tables"] + plan.get("references", [])
            if plain_name(table["table"]) in request["tables"] and table["schema"] not in spec.tables
        }
        return dataclasses.replace(spec, engine_kind=module.EngineKind.LOCAL, tables={**paths, **spec.tables})

    module.RunSpec.from_json = staticmethod(from_json)


def run(request):
    sys.path.insert(0, request["site"])
    hide_what_is_not_installed(request)
    refuse_renames_in_volumes()
    if request["engine"] == "sail":
        switch_to_sail(request)
    else:
        serve_tables(request)
        if request["serverless"]:
            restrict_to_serverless()
    (entry_point,) = importlib.metadata.distribution(request["package"]).entry_points.select(
        name=request["entry_point"]
    )
    sys.argv = [request["package"], *request["arguments"]]
    entry_point.load()()


if __name__ == "__main__":
    failure = Path(sys.argv[2])
    try:
        run(json.loads(sys.argv[1]))
    except BaseException as error:  # On Databricks even SystemExit(0) can fail the task.
        failure.write_text(json.dumps({"error": f"{type(error).__name__}: {error}", "trace": traceback.format_exc()}))
