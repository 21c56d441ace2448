from ...sql.queries import without_spatial as without_spatial
