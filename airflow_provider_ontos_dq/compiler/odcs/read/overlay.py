from ...catalog import is_source_of as is_source_of
from ...catalog import overlay as overlay
from ...catalog import source_id as source_id
