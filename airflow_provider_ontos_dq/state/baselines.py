from .prediction import baseline_of_runs as baseline_of_runs
from .prediction import earlier_periods as earlier_periods
