"""From a folder, a Hub repo or an entry of `models.toml` to a loaded backend."""
