from ..rows.checked_rows import FailureCondition as FailureCondition
from ..rows.checked_rows import with_supplied as with_supplied
