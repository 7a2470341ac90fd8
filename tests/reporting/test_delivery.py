"""Weekly lists, into a folder and through a real mail server on this machine."""

import stat

import pytest

from studpred.local.postgres import find_free_port
from studpred.pipeline.delivery import deliver_on_schedule
from studpred.settings import Settings
from studpred.settings.delivery import Delivery
from tests.reporting.scores import ANNS, BOBS, HOSTILE_NAMES, NIGHT, on_day, publish_risks
from tests.reporting.test_contacts import fill_in
from tests.reporting.test_export import read_excel
from tests.support import insert, query


@pytest.fixture
def deliver(published, run_studpred, mail, tmp_path):
    """Ann and Bob have addresses. A tutor, who has none, shares Ann's first student."""
    query(published, "INSERT INTO core.staff (staff_id, student_id) VALUES ('../tutor', '007')")
    for name in ("ann", "bob"):
        query(
            published,
            "INSERT INTO core.staff (staff_id, email) VALUES (%s, %s)",
            name,
            f"{name}@campus.example",
        )

    def run(choices, night=NIGHT, **changes):
        (tmp_path / "studpred.toml").write_text(f"[delivery]\n{choices}")
        environment = mail.environment | {"STUDPRED_DATABASE_URL": published.url} | changes
        return run_studpred("deliver", "--as-of", night, **environment)

    return run


def read_body(message):
    return message.get_body().get_content()


def test_a_mail_counts_students_without_naming_them_and_goes_once(published, deliver, mail):
    contact = {
        "student_id": ANNS[5],
        "contact_date": NIGHT,
        "follow_up_date": on_day(4),
        "contact_note": "Ill",
    }
    insert(published, "reporting.contacts", [contact])
    assert "Delivery is off" in deliver("").stdout
    choices = 'email = true\nlink = "https://campus.example/{staff_id}"'
    mail.refused = {"ann@campus.example"}
    assert "ann: the mail was refused" in deliver(choices).stderr
    mail.refused = set()
    assert "1 staff have no address" in deliver(choices).stdout
    assert "Sent 0 of 0" in deliver(choices).stdout
    assert mail.list_recipients() == ["bob", "ann"]

    body = read_body(mail.received[1])
    for words in (
        "watchlist: <b>3<",
        "at risk: <b>1<",
        "rising: <b>5<",
        "this week: <b>1<",
        "campus.example/ann",
    ):
        assert words in body
    assert not [text for text in (*ANNS, "Brien", "Ill", "MATH") if text in body]
    assert not list(mail.received[1].iter_attachments())


def test_a_mail_names_only_its_readers_students_and_is_not_repeated_when_in_doubt(deliver, mail):
    mail.is_hanging_up = True
    choices = "email = true\nmail_names_students = true"
    assert "may have gone" in deliver(choices).stderr
    assert deliver(choices).returncode == 0
    assert mail.list_recipients() == ["ann", "bob"]

    anns, bobs = mail.received
    assert "&lt;img src=x" in read_body(anns) and HOSTILE_NAMES["NA"] not in read_body(anns)
    assert BOBS[0] in read_body(bobs) and "bob" not in read_body(anns)
    files = {part.get_filename(): part.get_content() for part in anns.iter_attachments()}
    assert list(files) == ["report.html", f"watchlist-{NIGHT}.xlsx"]
    assert b"bob-0" not in files["report.html"]


def test_a_server_that_is_down_untrusted_or_refuses_the_login_loses_nobodys_mail(deliver, mail):
    address = mail.environment["AIRFLOW_CONN_SMTP_DEFAULT"]
    for fault in (
        {"AIRFLOW_CONN_SMTP_DEFAULT": f"smtp://127.0.0.1:{find_free_port()}?disable_ssl=true"},
        {"AIRFLOW_CONN_SMTP_DEFAULT": address.replace("secret", "mistyped")},
        {"SSL_CERT_FILE": ""},
    ):
        message = deliver("email = true", **fault).stderr
        assert "Cannot use Airflow's SMTP connection" in message and "mistyped" not in message
    deliver("email = true")
    assert mail.list_recipients() == ["ann", "bob"]


def test_folders_are_filled_weekly_and_keep_what_was_written(published, deliver, tmp_path):
    choices, share = 'folder = "share"', tmp_path / "share"
    assert "Create or mount it" in deliver(choices).stderr
    share.mkdir()
    assert "Wrote 3 of 3" in deliver(choices).stdout
    tutors, anns, bobs = sorted(share.iterdir())
    sheet = f"watchlist-{NIGHT}.xlsx"
    assert [row["student_id"] for row in read_excel(tutors / sheet)] == ["007"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in (anns, *anns.iterdir())} == {0o700, 0o600}
    fill_in(anns / sheet)
    bobs.chmod(0o770)
    query(published, "DELETE FROM core.staff WHERE staff_id = '../tutor'")

    # NIGHT is a Monday, so the next lists are made from Sunday's data. Here that night is missed.
    for day, written in ((5, "Wrote 0 of 0"), (7, "Wrote 2 of 2")):
        publish_risks(published, on_day(day), dict.fromkeys(ANNS + BOBS, 0.6))
        assert written in deliver(choices, on_day(day)).stdout
    assert "Delivered nothing" in deliver(choices, on_day(-7)).stdout
    latest = f"watchlist-{on_day(7)}.xlsx"
    assert [sorted(path.name for path in folder.iterdir()) for folder in (tutors, anns, bobs)] == [
        [],
        ["report.html", sheet, latest],
        ["report.html", latest],
    ]
    assert stat.S_IMODE((bobs / latest).stat().st_mode) == 0o660


def test_a_backfill_delivers_nothing(published, tmp_path):
    assert "is past" in deliver_on_schedule(published, Settings(delivery=Delivery(folder=tmp_path)), NIGHT)
    assert not list(tmp_path.iterdir())
