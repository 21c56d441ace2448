from .xsd import has_digits as has_digits
from .xsd import in_range as in_range
from .xsd import spells_logical_type as spells_logical_type
from .xsd import spells_spark_type as spells_spark_type
