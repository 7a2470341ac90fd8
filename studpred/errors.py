"""Failures that a user can act on. Each message is one line: the cause, then the fix."""


class StudpredError(Exception):
    """Shown without a traceback, so the message must stand alone and hold no student's data."""


class NotEnoughData(StudpredError):
    """A family has too little to learn from or to score. It is skipped, and the run stays green."""


class HeldBack(StudpredError):
    """A source failed its checks, so what depends on it keeps its last good state. The run shows red."""
