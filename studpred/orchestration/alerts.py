"""Tells people of a failed or stale run, through Airflow's notifiers."""

import logging
from functools import partial
from pkgutil import resolve_name
from typing import Any

from airflow.sdk import BaseNotifier

from studpred.errors import StudpredError
from studpred.orchestration import SOURCE_POOL
from studpred.settings.operations import Notifier, Operations

TIMED_OUT = (
    f"The run did not end in time. Check that a worker is running and that the pool {SOURCE_POOL} exists, "
    "then trigger the DAG again. Readers still see the last published list."
)
logger = logging.getLogger(__name__)


def list_notifiers(operations: Operations) -> list[partial[BaseNotifier]]:
    """Imports each class, so that a mistyped one shows when the DAG is parsed, not on the night it is needed."""
    chosen = list(operations.notifiers)
    if operations.alert_emails:
        email = {
            "to": list(operations.alert_emails),
            "subject": "{{ alert_subject }}",
            "html_content": '<p style="white-space: pre-line">{{ alert_text | e }}</p>',
        }
        smtp = "airflow.providers.smtp.notifications.smtp.SmtpNotifier"
        chosen.append(Notifier(import_path=smtp, arguments=email))
    try:
        builders = [partial(resolve_name(each.import_path), **each.arguments) for each in chosen]
        for build in builders:
            if not isinstance(build(), BaseNotifier):
                raise TypeError(f"{build.func.__name__} is not an Airflow notifier")
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise StudpredError(f"operations.notifiers: {error}. Mend it, or install its provider.") from None
    return builders


def send_alert(operations: Operations, context: Any, text: str) -> None:
    """The text travels as a template's value, so that it is never itself read as a template."""
    link = f"\n\n{context['ti'].log_url}" if "ti" in context else ""
    alert = {
        "alert_subject": f"{context['dag'].dag_id} needs attention",
        "alert_text": f"Run {context['run_id']}:\n\n{text}{link}",
    }
    for build in list_notifiers(operations):
        try:
            build()({**context, **alert})
        except Exception as error:
            # Its message may quote a webhook's address, which is a secret.
            logger.error(
                "%s failed with %s. The others are still tried.", build.func.__name__, type(error).__name__
            )
