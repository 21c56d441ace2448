from ..wording import and_more as and_more
from ..wording import counted as counted
from ..wording import first_lines as first_lines
from ..wording import listed as listed
from ..wording import local_name as local_name
from ..wording import printable as printable
from ..wording import short_name as short_name
