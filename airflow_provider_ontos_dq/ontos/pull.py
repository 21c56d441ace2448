from .shape_files import log as log
from .shape_files import pull_shapes as pull_shapes
