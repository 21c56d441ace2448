from .files import MountedFiles as MountedFiles
