from ..errors import BrokenCheck as BrokenCheck
