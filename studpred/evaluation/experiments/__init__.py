"""The papers' protocols. Each module is named for its family and has a `run` function."""
