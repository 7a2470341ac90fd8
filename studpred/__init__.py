"""Tells a university which students need help while there is still time."""
