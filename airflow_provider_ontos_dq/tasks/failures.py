from .base import ERROR_KEY as ERROR_KEY
