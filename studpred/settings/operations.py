"""When the DAGs run, and who hears of a failure."""

from datetime import time
from typing import Any

from pydantic import Field

from studpred.settings.section import Section


class Notifier(Section):
    """Any Airflow notifier. Its arguments may use `{{ alert_subject }}` and `{{ alert_text }}`."""

    import_path: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class Operations(Section):
    # The Airflow connection that names the warehouse when STUDPRED_DATABASE_URL does not.
    connection_id: str = "studpred_warehouse"
    # Campus time. The default is clear of the hours that clock changes skip or repeat.
    nightly_time: time = time(4)
    task_timeout_minutes: float = Field(default=120, gt=0, le=10_000)
    training_timeout_minutes: float = Field(default=360, gt=0, le=10_000)
    # The longest wait for a lock that a person or another program holds.
    lock_timeout_seconds: float = Field(default=30, gt=0, le=86_400)
    # After this many missed nights, a source or the list is stale.
    stale_after_days: int = Field(default=1, ge=1)
    # Sent through Airflow's SMTP connection.
    alert_emails: tuple[str, ...] = ()
    notifiers: tuple[Notifier, ...] = ()
