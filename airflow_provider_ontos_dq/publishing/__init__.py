"""A report, turned into what catalogs accept."""
