from ...catalog import SOME_COLUMN as SOME_COLUMN
from ...catalog import Remarks as Remarks
from ...catalog import pointer_to as pointer_to
