"""Gives each member of staff their own list once a week, in a folder, by mail or both."""

import smtplib
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from studpred.errors import StudpredError
from studpred.pipeline.journal import recorded
from studpred.reporting.digest import compose_mail, name_folder, remove_lists, write_lists
from studpred.reporting.report import read_background
from studpred.settings import Settings
from studpred.warehouse.database import Database

if TYPE_CHECKING:
    from airflow.providers.smtp.hooks.smtp import SmtpHook

STAFF_NAMED = 10
# The server answered no, so the mail certainly did not go.
REFUSALS = (smtplib.SMTPResponseException, smtplib.SMTPRecipientsRefused)


def deliver_on_schedule(warehouse: Database, settings: Settings, as_of: date) -> str:
    """The nightly step. A backfill passes through old dates, whose lists nobody wants by now."""
    is_old = (settings.campus.find_yesterday() - as_of).days >= settings.operations.stale_after_days
    if settings.delivery.is_on and is_old:
        return (
            f"Delivered nothing, since {as_of} is past. `studpred deliver --as-of {as_of}` sends it anyway."
        )
    return deliver(warehouse, settings, as_of)


def deliver(warehouse: Database, settings: Settings, as_of: date) -> str:
    """Serves those who have not had this week's list. One person's failure does not stop the others'."""
    if not settings.delivery.is_on:
        return "Delivery is off. To turn it on, set email or folder under [delivery]."
    with warehouse.lock("deliver"):
        if warehouse.fetch_value("reporting/publish:newest_list") != as_of:
            return f"Delivered nothing, since the newest list is not that of {as_of}."
        return _serve_staff(warehouse, settings, as_of)


@recorded("deliver")
def _serve_staff(warehouse: Database, settings: Settings, as_of: date) -> str:
    delivery = settings.delivery
    due_date = delivery.find_due_date(as_of + timedelta(days=1))
    sentences, has_failed = [], False
    for is_chosen, serve in ((delivery.folder, _fill_folders), (delivery.email, _send_mails)):
        if not is_chosen:
            continue
        if not (staff := warehouse.fetch("reporting/delivery:staff", due_date=due_date)):
            raise StudpredError(
                "Delivery is on, but no member of staff looks after a current student. "
                "Load students.adviser_id or the staff dataset."
            )
        try:
            sentences.append(serve(warehouse, settings, staff, due_date))
        except StudpredError as error:
            sentences.append(str(error))
            has_failed = True
    if has_failed:
        raise StudpredError(" ".join(sentences))
    return " ".join(sentences)


def _fill_folders(warehouse: Database, settings: Settings, staff: list[Any], due_date: date) -> str:
    root = settings.delivery.folder
    # It is never created here: where a share is not mounted, the lists would land on the worker's own disk.
    if not root or not root.is_dir():
        raise StudpredError(f"delivery.folder, {root}, is not a folder on this machine. Create or mount it.")
    current = {person.staff_id for person in staff}
    for (staff_id,) in warehouse.fetch("reporting/delivery:past_folders"):
        if staff_id not in current:
            remove_lists(root / name_folder(staff_id))
            warehouse.execute("reporting/delivery:forget_folder", staff_id=staff_id)

    due = [person.staff_id for person in staff if "folder" not in person.delivered]
    background, problems = read_background(warehouse, settings), {}
    for staff_id in due:
        try:
            write_lists(warehouse, settings, background, staff_id, root / name_folder(staff_id))
        except (StudpredError, OSError) as error:
            problems[staff_id] = str(error)
        else:
            warehouse.execute(
                "reporting/delivery:record", due_date=due_date, channel="folder", staff_id=staff_id
            )
    return _sum_up(f"Wrote {len(due) - len(problems):,} of {len(due):,} lists due into {root}.", problems)


def _send_mails(warehouse: Database, settings: Settings, staff: list[Any], due_date: date) -> str:
    unaddressed = [person.staff_id for person in staff if not person.email]
    if len(unaddressed) == len(staff):
        raise StudpredError(
            "No member of staff has an address. Load the staff dataset with its email column."
        )
    due = [person for person in staff if person.email and "email" not in person.delivered]
    if settings.delivery.folder:
        # A mail must not announce a folder that still holds last week's list.
        due = [person for person in due if "folder" in person.delivered]
    background, problems = read_background(warehouse, settings), {}
    for person in due:
        entry = {"due_date": due_date, "channel": "email", "staff_id": person.staff_id}
        with tempfile.TemporaryDirectory() as scratch:
            mail = compose_mail(warehouse, settings, background, person.staff_id, due_date, Path(scratch))
            # A connection for each mail, since servers limit how many one may carry.
            with _connect(settings) as server:
                warehouse.execute("reporting/delivery:record", **entry)
                try:
                    server.send_email_smtp(to=[person.email], from_email=settings.delivery.from_email, **mail)
                except (*REFUSALS, UnicodeError, ValueError) as error:
                    warehouse.execute("reporting/delivery:forget", **entry)
                    problems[person.staff_id] = f"the mail was refused ({type(error).__name__})."
                except OSError:
                    problems[person.staff_id] = (
                        "the connection broke. The mail may have gone, so it is not sent again."
                    )
    summary = f"Sent {len(due) - len(problems):,} of {len(due):,} mails due."
    if unaddressed:
        summary += (
            f" {len(unaddressed):,} staff have no address, such as {', '.join(unaddressed[:STAFF_NAMED])}."
        )
    return _sum_up(summary, problems)


@contextmanager
def _connect(settings: Settings) -> Iterator[SmtpHook]:
    from airflow.providers.smtp.hooks.smtp import SmtpHook

    name = settings.delivery.connection_id
    with ExitStack() as stack:
        try:
            server = stack.enter_context(SmtpHook(name))
        except Exception as error:
            # Airflow raises classes of its own for a missing connection, and they differ between its versions.
            raise StudpredError(
                f"Cannot use Airflow's SMTP connection {name}: {error} "
                f"Outside Airflow, give it as AIRFLOW_CONN_{name.upper()}."
            ) from error
        if not (settings.delivery.from_email or server.from_email):
            raise StudpredError(
                f"There is no sender. Set delivery.from_email, or from_email on the connection {name}."
            )
        yield server


def _sum_up(summary: str, problems: dict[str, str]) -> str:
    if problems:
        named = (f"{staff_id}: {problem}" for staff_id, problem in list(problems.items())[:STAFF_NAMED])
        raise StudpredError(f"{summary} {' '.join(named)} A rerun serves only those who were missed.")
    return summary
