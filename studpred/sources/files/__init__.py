"""The files that staff bring: one reader, and a small description of each format."""
