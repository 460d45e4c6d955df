"""Tasks and studies that measure the plugin. Run them from the root of the repository."""
