"""Where plans and reports live: a folder, object storage or a Unity Catalog volume."""
