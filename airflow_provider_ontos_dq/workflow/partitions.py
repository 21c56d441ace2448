from .row_choice import listed_partitions as listed_partitions
from .row_choice import partitions_between as partitions_between
from .row_choice import window_between as window_between
