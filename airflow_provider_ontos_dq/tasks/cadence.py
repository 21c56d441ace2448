from .partitions import cadence_warning as cadence_warning
