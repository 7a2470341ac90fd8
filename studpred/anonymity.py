"""The floor under every figure about a group."""

# A figure that stands on fewer people than this is not shown, since it would give one of them away.
FEWEST_PEOPLE = 5
