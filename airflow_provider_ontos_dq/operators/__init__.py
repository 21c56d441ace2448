"""The steps of the gate, as Airflow operators. Importing them loads no Spark, DQX, SDK or rdflib."""

from ..tasks.upstream import LoadedRun
from .collect import DqxCollectOperator
from .compile import ShaclCompileOperator
from .gate import DqGateOperator
from .notify import DqNotifyOperator
from .ontos import OntosPromoteOperator, OntosPushShapesOperator
from .publish import DataHubPublishOperator, OntosPublishOperator, PublishOperator
from .run import DqxRunOperator

__all__ = [
    "DataHubPublishOperator",
    "DqGateOperator",
    "DqNotifyOperator",
    "DqxCollectOperator",
    "DqxRunOperator",
    "LoadedRun",
    "OntosPromoteOperator",
    "OntosPublishOperator",
    "OntosPushShapesOperator",
    "PublishOperator",
    "ShaclCompileOperator",
]
