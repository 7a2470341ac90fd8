"""The kinds of contact, from the slightest to the fullest. Migration 015 holds the table to the same list."""

UNANSWERED = "tried"
CONTACT_KINDS = (UNANSWERED, "reached", "met", "referred")
