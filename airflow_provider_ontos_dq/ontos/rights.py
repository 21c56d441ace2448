from .login import READ as READ
from .login import missing_rights as missing_rights
