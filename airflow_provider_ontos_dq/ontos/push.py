from .shape_files import Action as Action
from .shape_files import Pushed as Pushed
from .shape_files import log as log
from .shape_files import push_shapes as push_shapes
