from ..judging.checks import unassigned_check as unassigned_check
