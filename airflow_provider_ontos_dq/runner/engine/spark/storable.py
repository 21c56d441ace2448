from ..targets import delta_schema as delta_schema
