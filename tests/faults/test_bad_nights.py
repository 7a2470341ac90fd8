"""A source that answers wrongly gives no wrong list and does no lasting harm. All of it goes through the commands."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from studpred.local.campus import simulate
from tests.campus_fixtures import find_name
from tests.faults.mishaps import Mishaps, Operator, assert_same

pytestmark = pytest.mark.slow
DAY = timedelta(days=1)


@pytest.fixture(scope="module")
def listed_template(campus, campus_template, create_database):
    """A warehouse with a published list, a contact and an opt-out."""
    operator = Operator(create_database(campus_template), campus.environment, campus.as_of)
    operator.succeed("train", "--family", "early_warning", "--as-of", campus.as_of)
    student = Mishaps(campus, create_database).student
    operator.read(
        "INSERT INTO reporting.contacts (student_id, contact_date) VALUES (%s, %s)", student, campus.as_of
    )
    operator.succeed("student", "opt-out", student)
    operator.succeed("score")
    return find_name(operator.url)


@pytest.fixture(scope="module")
def nights(campus, listed_template, create_database):
    """For each of the next nights, the sources as they then are, and the state of an undisturbed warehouse."""
    found, sources, url = [], campus, create_database(listed_template)
    for _ in range(3):
        sources = replace(
            sources, urls={name: create_database(find_name(own)) for name, own in sources.urls.items()}
        )
        sources.advance_to(sources.as_of + DAY)
        operator = Operator(url, sources.environment, sources.as_of)
        operator.pass_night()
        found.append((sources, operator.read_state()))
    return found


@pytest.fixture(scope="module")
def test_databases(campus, create_database, tmp_path_factory):
    """Another campus, with the same tables, terms and kinds of id."""
    folder = tmp_path_factory.mktemp("other")
    return simulate(
        lambda _: create_database(), folder, students=150, seed=8, as_of=campus.as_of + 3 * DAY
    ).urls


@pytest.fixture
def operator(nights, listed_template, create_database):
    return Operator(create_database(listed_template), nights[0][0].environment, nights[0][0].as_of)


@pytest.fixture
def mishaps(nights, create_database):
    return Mishaps(nights[0][0], create_database)


@pytest.fixture
def undisturbed(nights):
    return nights[0][1]


def test_the_list_goes_on_without_moodle(operator, mishaps):
    code, output = operator.run("ingest", urls=mishaps.take_down("moodle"))
    assert code and "moodle failed" in output
    operator.succeed("score")
    (scored,) = operator.read("SELECT DISTINCT as_of FROM reporting.course_risk WHERE risk IS NOT NULL")
    assert scored.as_of == operator.night
    assert "moodle" in operator.run("status")[1]
    notes = operator.read(
        "SELECT coalesce(note, '') AS text FROM reporting.course_risk WHERE risk IS NOT NULL"
    )
    for words in ("The gradebook is 1 day out of date.", "Online activity is 1 day out of date."):
        assert sum(words in note.text for note in notes) > len(notes) / 2


def test_a_silent_moodle_is_held_back_and_the_list_goes_on(operator, mishaps):
    silent = mishaps.change(
        moodle=f"DELETE FROM mdl_logstore_standard_log WHERE to_timestamp(timecreated) >= '{operator.night}'"
    )
    code, output = operator.run("ingest", urls=silent)
    assert (
        code and "moodle was held back" in output and f"activity has 0 events on {operator.night}" in output
    )
    operator.succeed("score")
    assert operator.read("SELECT max(as_of) FROM reporting.risk_history") == [(operator.night,)]
    assert not operator.read(
        "SELECT FROM core.coverage WHERE (dataset, covered_date) = ('activity', %s)", operator.night
    )


def test_the_rest_are_scored_beside_a_broken_offering(operator, mishaps, undisturbed):
    broken = mishaps.change(
        records=f"""INSERT INTO course_run VALUES (0, '{mishaps.term}', 'BROKEN', 'Broken', 15, 400);
        INSERT INTO registration SELECT -id, term, 'BROKEN', student_id, 1, registered_on FROM registration
        WHERE (term, course) = ('{mishaps.term}', '{mishaps.course}') LIMIT 8"""
    )
    assert "pass_mark is outside 0 to 100" in operator.pass_night(broken)
    assert_same(operator.read_state(), undisturbed)


@pytest.mark.parametrize("source", ["records", "moodle", "cards"])
def test_a_test_database_is_held_back_and_can_be_repaired_if_accepted(
    operator, test_databases, nights, source
):
    wrong = {source: test_databases[source]}
    code, output = operator.run("ingest", urls=wrong)
    assert code and f"{source} was held back" in output
    accepted = operator.follow(output, "--accept", urls=wrong)
    operator.run("ingest", urls=wrong)

    operator.follow(accepted, "repair")
    operator.succeed("score")
    assert_same(operator.read_state(), nights[0][1])
    sources, expected = nights[1]
    later = replace(operator, environment=sources.environment, night=sources.as_of)
    later.pass_night()
    assert_same(later.read_state(), expected)


def test_records_caught_in_the_middle_of_a_refresh(operator, mishaps, undisturbed):
    before = operator.read_state()["reporting.course_risk"]
    code, output = operator.run("ingest", urls=mishaps.refresh_halfway())
    assert code and "rows of enrolments have gone from the source, counting the running terms" in output
    assert operator.run("score")[0]
    assert len(operator.read_state()["reporting.course_risk"]) >= len(before)
    operator.pass_night()
    assert_same(operator.read_state(), undisturbed)


def test_a_new_id_is_followed_without_being_told_and_erasure_reaches_the_old_one(
    operator, mishaps, undisturbed
):
    urls = mishaps.renumber_student()
    assert "1 student(s) have a new id" in operator.pass_night(urls)
    assert_same(operator.read_state({"-NEW": ""}), undisturbed)

    operator.succeed("student", "erase", f"{mishaps.student}-NEW", "--yes")
    operator.succeed("ingest", "--source", "records")  # which still has the old id
    assert f'"{mishaps.student}"' not in str(operator.read_state()) + str(operator.read("TABLE core.journal"))


def test_a_renamed_running_term_keeps_its_flags(operator, mishaps, undisturbed):
    assert "keeps its history" in operator.pass_night(mishaps.rename_term())
    assert_same(operator.read_state({"-NEW": ""}), undisturbed)


def test_a_course_renamed_everywhere_keeps_the_views_that_moodle_has_purged(operator, mishaps, undisturbed):
    assert "keeps its history" in operator.pass_night(mishaps.rename_course(in_moodle=True))
    state = operator.read_state({"NEW": ""})
    # Until it is retrained, the model takes the new code for a new course.
    assert_same({table: rows for table, rows in state.items() if "reporting" not in table}, undisturbed)


def test_a_course_renamed_in_the_records_only_stops_nothing(operator, mishaps, undisturbed):
    assert mishaps.course in operator.pass_night(mishaps.rename_course(in_moodle=False))
    assert_same({"core.enrolments": operator.read_state({"NEW": ""})["core.enrolments"]}, undisturbed)


def test_moodle_restored_from_last_weeks_backup(operator, mishaps, undisturbed):
    restored = mishaps.restore_moodle()
    operator.pass_night(restored)
    operator.pass_night(restored)
    assert_same(operator.read_state(), undisturbed)


def test_missed_nights_one_by_one_give_what_the_backfill_gives(
    operator, nights, listed_template, create_database
):
    sources = nights[-1][0]
    one_by_one = replace(operator, environment=sources.environment)
    backfill = replace(one_by_one, url=create_database(listed_template), night=sources.as_of)
    backfill.succeed("ingest")
    for missed, _ in nights:
        one_by_one.night = backfill.night = missed.as_of
        one_by_one.pass_night()
        backfill.succeed("score")
    assert_same(one_by_one.read_state(), backfill.read_state())


MISHAPS = (
    "outage", "test database", "half refreshed", "new id", "renamed term", "renamed course", "restored backup",
    "time zone", "wrong import",
)  # fmt: skip


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_mishaps_leaves_no_trace(
    operator, nights, test_databases, create_database, tmp_path, seed
):
    """Each run has every mishap once, three to a night."""
    chance = random.Random(seed)
    names = chance.sample(MISHAPS, len(MISHAPS))
    for sources, expected in nights:
        operator.environment, operator.night = sources.environment, sources.as_of
        mishaps, source = Mishaps(sources, create_database), chance.choice(list(sources.urls))
        for name in (names.pop(), names.pop(), names.pop()):
            print(operator.night, name, source)
            if name == "restored backup":
                survive_restored_backup(operator, mishaps.restore_moodle(), chance)
            elif name == "time zone":
                survive_wrong_zone(operator, mishaps.write_wrong_zone(tmp_path), chance)
            elif name == "wrong import":
                survive_wrong_import(operator, mishaps.write_wrong_file(tmp_path))
            else:
                survive_wrong_source(operator, break_source(name, mishaps, source, test_databases), chance)
        operator.succeed("score")
        assert_same(operator.read_state(), expected)


def break_source(name, mishaps, source, test_databases):
    return {
        "outage": lambda: mishaps.take_down(source),
        "test database": lambda: {source: test_databases[source]},
        "half refreshed": mishaps.refresh_halfway,
        "new id": mishaps.renumber_student,
        "renamed term": mishaps.rename_term,
        "renamed course": lambda: mishaps.rename_course(in_moodle=True),
    }[name]()


def survive_wrong_source(operator, urls, chance):
    _, output = operator.run("ingest", urls=urls)
    if "--accept" in output and chance.random() < 0.7:
        output = operator.follow(output, "--accept", urls=urls)
    operator.run("score")
    if "accepting it proves wrong" in output:
        operator.follow(output, "repair")
    else:
        operator.succeed("ingest")


def survive_restored_backup(operator, urls, chance):
    """The real database is then recovered. If tonight came from the backup, its events now have other ids."""
    if not operator.run("ingest", urls=urls)[0]:
        operator.run("score")
        code, output = operator.run("ingest")
        if code:
            operator.follow(output, "--accept")
    else:
        survive_wrong_source(operator, urls, chance)


def survive_wrong_zone(operator, settings_file, chance):
    mistaken = replace(operator, environment=operator.environment | {"STUDPRED_CONFIG": settings_file})
    code, output = mistaken.run("ingest")
    assert code and "Set it back" in output
    if chance.random() < 0.7:
        output = mistaken.follow(output, "repair")
        mistaken.run("score")
        operator.follow(output, "repair")
    else:
        operator.succeed("ingest")


def survive_wrong_import(operator, path):
    operator.succeed("import", "enrolments", path, "--as-of", operator.night)
    operator.run("score")
    operator.succeed("import", "undo")
    operator.succeed("ingest")
