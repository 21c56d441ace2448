from .request import CompileOptions as CompileOptions
from .request import IriMatch as IriMatch
