from .measured_values import keep_measured_values as keep_measured_values
from .measured_values import location_of as location_of
from .measured_values import scale as scale
from .measured_values import series_name as series_name
from .measured_values import slice_of_series as slice_of_series
from .measured_values import with_earlier_values as with_earlier_values
