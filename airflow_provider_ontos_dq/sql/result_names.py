from .users_text import STAR as STAR
from .users_text import result_names as result_names
