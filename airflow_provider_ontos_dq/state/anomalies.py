from .prediction import DAILY as DAILY
from .prediction import Baseline as Baseline
