from .local import REQUIREMENTS as REQUIREMENTS
