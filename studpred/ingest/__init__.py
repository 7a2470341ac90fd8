"""Takes rows in from any connector: stages, validates and merges them."""
