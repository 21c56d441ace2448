from ...sql.rows import opaque as opaque
