"""A source that is wrong, slow or gone ends in one message, and changes nothing."""

import json
import socket
import threading
import traceback
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from studpred.errors import StudpredError
from studpred.pipeline.ingest import find_unsound_datasets, ingest
from studpred.pipeline.tasks import may_pass
from tests.ingest.college import REGISTER, day
from tests.support import query

MANY_SWIPES = (
    "SELECT n AS event_id, '007' AS student_id, 'library' AS place, date '2025-03-03' AS occurred_at"
)


@contextmanager
def faulty_line(url, fault, after_bytes=200_000):
    """A relay on loopback to the test's own server, which drops or freezes partway through an answer."""
    address, sockets = urlsplit(url), []

    def relay(source, target, limit):
        with suppress(OSError):
            while limit > 0 and (data := source.recv(8192)):
                target.sendall(data)
                limit -= len(data)
            if fault == "drop":
                target.shutdown(socket.SHUT_RDWR)

    def serve():
        sockets.extend([listener.accept()[0], socket.create_connection((address.hostname, address.port))])
        threading.Thread(target=relay, args=(*sockets, float("inf")), daemon=True).start()
        relay(*reversed(sockets), after_bytes)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield url.replace(f":{address.port}/", f":{listener.getsockname()[1]}/")
        for line in sockets:
            with suppress(OSError), line:
                line.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(("fault", "message"), [("drop", "was lost"), ("freeze", "within 1 seconds")])
def test_a_source_that_drops_or_hangs_in_the_middle_of_a_copy(college, monkeypatch, fault, message):
    college.offer("swipes")
    college.swipe(day(0), 10_000)
    college.options["sources"]["college"]["timeout_seconds"] = 1 if fault == "freeze" else 60

    with faulty_line(college.source.url, fault) as url, monkeypatch.context() as patch:
        patch.setenv("STUDPRED_COLLEGE_URL", url)
        with pytest.raises(StudpredError, match=f"college failed at swipes.*{message}") as failure:
            college.load()

    assert may_pass(failure.value) and "\n" not in str(failure.value)
    assert college.read_report("swipes").status == "failed"
    assert not college.read("SELECT 1 FROM core.students UNION SELECT 1 FROM core.event_watermarks")
    college.options["sources"]["college"]["timeout_seconds"] = 60
    college.load()
    assert college.count_swipes() == 10_000


def test_a_warehouse_that_fails_in_the_middle_of_a_copy_is_not_blamed_on_the_source(college):
    college.offer(swipes=f"{MANY_SWIPES} FROM generate_series(1, 200000) AS n")
    render = college.warehouse.render

    def render_with_fault(name, /, **parameters):
        text = render(name, **parameters)
        is_target = name.endswith("copy_in") and "swipes" in text
        return f"{text} WHERE 1 / (event_number - 5000) < 9" if is_target else text

    college.warehouse.render = render_with_fault
    with pytest.raises(StudpredError, match="The warehouse answered: division by zero"):
        college.load()


@pytest.mark.parametrize(
    ("select", "message"),
    [
        (
            "SELECT student_id, full_name AS fullname FROM students",
            r"no column fullname \(is it full_name\?\)",
        ),
        ("SELECT full_name FROM students", "needs student_id"),
        (
            "SELECT student_id, '03/04/2025' AS left_date FROM students",
            "left_date of students is text, but must be a date",
        ),
        ("SELECT * FROM pupils", 'relation "pupils" does not exist'),
        ("SELECT full_name::int AS student_id FROM students", "reported invalid text representation"),
        ("SELECT nextval('swipes_event_id_seq') AS student_id", "may only read"),
        ("SELECT pg_sleep(60)::text AS student_id", "within 1 seconds"),
    ],
)
def test_a_wrong_query_is_named(college, select, message):
    for name in ("terms", "offerings"):
        (college.folder / f"{name}.sql").unlink()
    college.offer(students=select)
    college.options["sources"]["college"]["timeout_seconds"] = 1 if "sleep" in select else 60
    with pytest.raises(StudpredError, match=f"college failed at students.*{message}"):
        college.load()


def test_a_query_as_people_save_it(college):
    text = (
        "-- 100% of {select}\r\nSELECT student_id, NULL AS left_date, ';' AS full_name\r\nFROM students\r\n"
    )
    text += "WHERE student_id LIKE '0%'; -- that's all\r\n\r\n"
    (college.folder / "students.sql").write_bytes(text.encode("utf-8-sig"))
    college.load()
    assert college.read("SELECT student_id, full_name FROM core.students") == [("007", ";")]


def test_one_source_that_fails_does_not_stop_the_others(college, tmp_path):
    (tmp_path / "terms.sql").write_text("SELECT 1")
    college.options["sources"] = {"archive": {"queries": tmp_path}, **college.options["sources"]}
    with pytest.raises(StudpredError, match=r"archive has no address\. Set STUDPRED_ARCHIVE_URL"):
        ingest(college.warehouse, college.settings, day(0))
    assert dict(query(college.warehouse, "SELECT source, status FROM core.loads")) == {
        "archive": "failed",
        "college": "loaded",
    }


@pytest.mark.slow
def test_a_source_can_be_an_airflow_connection(college, monkeypatch):
    monkeypatch.delenv("STUDPRED_COLLEGE_URL")
    college.options["sources"]["college"]["connection_id"] = "sis"
    with pytest.raises(StudpredError, match="Airflow has no connection sis"):
        college.load()
    url = urlsplit(college.source.url)
    fields = {"host": url.hostname, "port": url.port, "login": url.username, "password": url.password}
    extra = {"keepalives_idle": 30, "cursor": "dictcursor"}
    connection = {"conn_type": "postgres", "schema": url.path[1:], "extra": extra, **fields}
    monkeypatch.setenv("AIRFLOW_CONN_SIS", json.dumps(connection))
    assert "6 merged" in college.load()


@pytest.mark.parametrize(
    "fault",
    [
        "full_name::int",
        "complain(full_name, 'P0001')",
        "complain(full_name, '42703')",
        "full_name::regclass::oid",
    ],
)
def test_a_sources_own_words_reach_only_the_terminal(college, fault):
    college.run(
        """CREATE FUNCTION complain(name text, code text) RETURNS int LANGUAGE plpgsql
        AS $$ BEGIN RAISE USING MESSAGE = name || ' owes fees', HINT = name, ERRCODE = code; END $$;
        UPDATE students SET full_name = 'adaash'"""
    )
    college.offer(students=f"SELECT student_id, {fault} AS full_name FROM students")
    with pytest.raises(StudpredError, match="college failed at students") as failure:
        college.load()
    stored = college.read("SELECT message FROM reporting.data_quality UNION SELECT message FROM core.steps")
    assert "adaash" not in "".join(traceback.format_exception(failure.value)) + str(stored)
    if fault == "full_name::int":
        assert "adaash" in college.fail("check")


def test_a_filter_named_by_a_row_stays_out_of_the_log(college, caplog):
    caplog.set_level("INFO")
    college.offer(
        students="""SELECT student_id, CASE student_id WHEN '3' THEN 'staff' WHEN 'NA' THEN full_name END AS filter
        FROM students"""
    )
    college.load()
    assert "1 staff" in caplog.text and "Birch" not in caplog.text


def test_another_kind_of_database_is_told_what_is_supported(college, monkeypatch):
    monkeypatch.setenv("STUDPRED_COLLEGE_URL", "mysql+pymysql://reader:secret@127.0.0.1/sis")
    with pytest.raises(StudpredError, match=r"PostgreSQL 12 or later. docs/other-databases.md") as failure:
        college.load()
    assert "secret" not in str(failure.value)


def test_a_source_whose_queries_have_gone_counts_as_failed(college):
    college.load(0)
    assert find_unsound_datasets(college.warehouse, college.settings) == {}
    college.folder.rename(college.folder.with_name("moved"))
    with pytest.raises(StudpredError, match="holds no"):
        college.load(1)
    assert find_unsound_datasets(college.warehouse, college.settings) == dict.fromkeys(REGISTER, "college")
