from ...engine.commits import Commit as Commit
from ...engine.commits import Record as Record
