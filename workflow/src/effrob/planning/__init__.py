"""Makes a plan from the config and the files on disk."""
