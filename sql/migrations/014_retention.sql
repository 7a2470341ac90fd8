-- Who is still a student, who has left, who has not been seen, and how past predictions turned out.

-- The larger functions turn off the joins that can use part of a key and filter on the rest, which takes quadratic time.

-- A leaver has no enrolment in a term that begins within this many days of their last term's end.
CREATE FUNCTION core.return_days() RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 300;

-- Enrolments that had been made by a date, and not cancelled before their term began.
CREATE FUNCTION core.registrations(as_of date)
RETURNS TABLE (term_code text, student_id text, start_date date, end_date date)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT term_code, student_id, term.start_date, term.end_date
    FROM core.enrolments_as_of(as_of)
    JOIN core.terms AS term USING (term_code)
    WHERE coalesce(enrolled_date, term.start_date) <= as_of
        AND (withdrawn_date <= as_of AND withdrawn_date < term.start_date) IS NOT TRUE;
END;

-- The terms that have begun, and whose students may yet come back.
CREATE FUNCTION core.list_open_terms(as_of date) RETURNS text[] LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY(SELECT term_code FROM core.terms WHERE as_of BETWEEN start_date AND end_date + core.return_days());

-- Those whom the records still hold to be students, in term or between terms, each with their latest term.
CREATE FUNCTION core.current_students(as_of date) RETURNS TABLE (student_id text, term_code text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT DISTINCT ON (student_id) student_id, term_code
    FROM core.registrations(as_of)
    LEFT JOIN core.students USING (student_id)
    WHERE term_code = ANY (core.list_open_terms(as_of)) AND (left_date <= as_of) IS NOT TRUE
        AND student_id NOT IN (SELECT student_id FROM core.opt_outs)
    ORDER BY student_id, end_date DESC, term_code;
END;

-- Where the records name no graduates, finishing looks like leaving. These are then the students who may finish.
CREATE FUNCTION core.unclear_finalists(term_codes text[], as_of date) RETURNS TABLE (term_code text, student_id text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT term_code, student_id
    FROM (
        SELECT term_code, student_id, year_of_study, max(year_of_study) OVER (PARTITION BY term_code, programme) AS last_year
        FROM core.profiles_as_of(as_of)
        WHERE term_code = ANY (term_codes)
            AND NOT EXISTS (SELECT FROM core.students WHERE left_reason = 'graduated' AND left_date <= as_of)
    ) AS profile
    WHERE year_of_study = last_year;
END;

-- Whether each student of some terms left, as far as it was known on a date. Stayers are known first, so a term has
-- no answers until its time for coming back has passed, and the warehouse holds the terms of all that time.
CREATE FUNCTION core.departures(term_codes text[], as_of date)
RETURNS TABLE (term_code text, student_id text, has_left boolean)
LANGUAGE sql STABLE SET enable_nestloop = off SET enable_mergejoin = off SET jit = off
BEGIN ATOMIC
    WITH closed AS MATERIALIZED (
        SELECT term_code, start_date, end_date, end_date + core.return_days() AS last_date
        FROM core.terms
        WHERE term_code = ANY (term_codes) AND end_date + core.return_days() <= least(as_of, (
            SELECT max(end_date) FROM core.terms AS loaded
            WHERE start_date <= as_of
                AND EXISTS (SELECT FROM core.enrolments_as_of(as_of) AS enrolment WHERE enrolment.term_code = loaded.term_code)
        ))
    ), taken AS MATERIALIZED (
        SELECT DISTINCT term_code, student_id, start_date, end_date
        FROM core.registrations(as_of)
        WHERE term_code = ANY (ARRAY(
            SELECT term_code FROM core.terms
            WHERE end_date >= (SELECT min(end_date) FROM closed) AND start_date <= (SELECT max(last_date) FROM closed)
        ))
    ), followed AS (
        SELECT term_code, student_id,
            min(start_date) OVER (
                PARTITION BY student_id ORDER BY end_date GROUPS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING
            ) AS return_date
        FROM taken
    ), judged AS (
        SELECT term_code, student_id,
            (return_date <= last_date) IS NOT TRUE
            AND (left_reason IN ('graduated', 'leave') AND left_date <= last_date) IS NOT TRUE
            -- Coming back may wipe the leave from a student's own row, but not from their results.
            AND (term_code, student_id) NOT IN (
                SELECT term_code, student_id FROM core.results_as_of(as_of) WHERE term_code = ANY (term_codes) AND outcome = 'leave'
            ) AS has_left
        FROM followed
        JOIN closed USING (term_code)
        LEFT JOIN core.students USING (student_id)
        LEFT JOIN core.unclear_finalists(term_codes, as_of) AS finalist USING (term_code, student_id)
        WHERE finalist.student_id IS NULL AND student_id NOT IN (SELECT student_id FROM core.opt_outs)
    )
    -- Where hardly anybody comes back, the warehouse holds only some of each student's courses or terms.
    SELECT term_code, student_id, has_left
    FROM (SELECT *, avg(has_left::int) OVER (PARTITION BY term_code) AS leaving_share FROM judged) AS shared
    WHERE leaving_share <= 0.7;
END;

-- When any source last saw each student of some terms, and on how many teaching days since then they were missed.
--
-- A weekday outside the holidays counts in a week when a register has them absent, or when a third of one of their
-- classes was online. It does not count in a week with an excused absence, or while a feed that used to see them is down.
CREATE FUNCTION core.sightings(term_codes text[], as_of date, holidays date[])
RETURNS TABLE (student_id text, last_seen_date date, unseen_days integer)
LANGUAGE sql STABLE SET enable_nestloop = off SET enable_mergejoin = off SET jit = off
BEGIN ATOMIC
    WITH taken AS MATERIALIZED (
        SELECT term_code, course_code, student_id,
            greatest(start_date, enrolled_date) AS first_date, least(end_date, withdrawn_date - 1, as_of) AS last_date
        FROM core.enrolments_as_of(as_of) AS enrolment JOIN core.offerings USING (term_code, course_code)
        WHERE term_code = ANY (term_codes) AND (enrolled_date <= as_of) IS NOT FALSE
            -- Nobody is missed from a course that they have left, or have passed.
            AND NOT EXISTS (
                SELECT FROM core.results_as_of(as_of) AS result
                WHERE (term_code, course_code, student_id) = (enrolment.term_code, enrolment.course_code, enrolment.student_id)
                    AND term_code = ANY (term_codes) AND outcome IN ('withdrawn', 'leave', 'passed')
            )
    ), enrolled AS MATERIALIZED (
        SELECT term_code, course_code, student_id FROM core.enrolments_as_of(as_of)
        WHERE term_code = ANY (term_codes) AND (enrolled_date <= as_of) IS NOT FALSE
    ), online AS MATERIALIZED (
        -- Bit n of `week_bits` is set if they were online n weeks before the week of `last_sunday`.
        SELECT term_code, course_code, last_sunday, student.*
        FROM (
            SELECT term_code, course_code, date_trunc('week', least(end_date, as_of)::timestamp)::date + 6 AS last_sunday
            FROM core.offerings WHERE term_code = ANY (term_codes) OFFSET 0
        ) AS offering, LATERAL (
            SELECT student_id, max(event_date) AS seen_date,
                bit_or(1::bigint << (last_sunday - event_date) / 7)
                    FILTER (WHERE last_sunday - event_date BETWEEN 0 AND 63 * 7 - 1) AS week_bits
            FROM core.daily_activity
            WHERE (term_code, course_code) = (offering.term_code, offering.course_code) AND event_date <= as_of AND event_count > 0
            GROUP BY student_id
        ) AS student
    ), online_week AS MATERIALIZED (
        SELECT term_code, course_code, last_sunday - 6 - 7 * week AS monday,
            (SELECT count(*) FROM unnest(members) AS week_bits WHERE (week_bits >> week) & 1 = 1) AS online_count
        FROM (
            SELECT term_code, course_code, last_sunday, array_agg(week_bits) AS members, bit_or(week_bits) AS class_bits
            FROM online GROUP BY 1, 2, 3
        ) AS class, generate_series(0, 62) AS week
        WHERE (class_bits >> week) & 1 = 1
    ), registered AS MATERIALIZED (
        -- 1 January 1900 was a Monday.
        SELECT student_id, session_date - (session_date - date '1900-01-01') % 7 AS monday,
            max(session_date) FILTER (WHERE status IN ('present', 'late')) AS seen_date,
            bool_or(status = 'excused') AS is_excused
        FROM core.attendance_as_of(as_of)
        WHERE term_code = ANY (term_codes) AND session_date <= as_of
        GROUP BY 1, 2
    ), by_feed AS MATERIALIZED (
        SELECT student_id, feed, seen_date, max(seen_date) OVER (PARTITION BY student_id) AS last_seen_date
        FROM (
            SELECT student_id, 'activity' AS feed, max(seen_date) AS seen_date FROM online GROUP BY student_id
            UNION ALL
            SELECT student_id, 'attendance', max(seen_date) FROM registered GROUP BY student_id
            UNION ALL
            SELECT student_id, 'submissions', max(submitted_date) FROM core.submissions_as_of(as_of)
            WHERE term_code = ANY (term_codes) AND submitted_date <= as_of GROUP BY student_id
            UNION ALL
            -- Work done on paper leaves only a mark. It was done by its due date.
            SELECT student_id, 'marks', max(least(due_date, mark.known_from))
            FROM core.marks_as_of(as_of) AS mark
            JOIN core.assessments_as_of(as_of) AS piece USING (term_code, course_code, assessment_id)
            WHERE term_code = ANY (term_codes) AND piece.term_code = ANY (term_codes) AND score > 0 AND due_date <= as_of
                AND (
                    SELECT source FROM core.submissions_as_of(as_of)
                    WHERE (term_code, course_code, assessment_id) = (piece.term_code, piece.course_code, piece.assessment_id)
                    LIMIT 1
                ) IS NULL
            GROUP BY student_id
            UNION ALL
            SELECT student_id, 'swipes', max(event_date) FROM core.hourly_swipes
            WHERE event_date BETWEEN (SELECT min(start_date) FROM core.terms WHERE term_code = ANY (term_codes)) AND as_of GROUP BY student_id
            UNION ALL
            SELECT student_id, 'loans', max(event_date) FROM core.daily_loans
            WHERE event_date BETWEEN (SELECT min(start_date) FROM core.terms WHERE term_code = ANY (term_codes)) AND as_of GROUP BY student_id
        ) AS seen
    ), seen AS MATERIALIZED (
        SELECT student_id, last_seen_date,
            coalesce(array_agg(feed) FILTER (
                WHERE feed IN ('activity', 'attendance', 'swipes') AND seen_date > last_seen_date - 60
            ), '{}') AS usual_feeds
        FROM (SELECT DISTINCT student_id FROM enrolled) AS student
        LEFT JOIN by_feed USING (student_id)
        GROUP BY student_id, last_seen_date
    ), teaching_day AS MATERIALIZED (
        SELECT monday, monday + weekday AS day,
            ARRAY(SELECT dataset FROM core.coverage WHERE covered_date = monday + weekday)
                || CASE WHEN has_registers THEN ARRAY['attendance'] END AS live_feeds
        FROM (
            SELECT monday, bool_or(has_registers) AS has_registers
            FROM (SELECT monday, false FROM online_week UNION SELECT monday, true FROM registered) AS found (monday, has_registers)
            GROUP BY monday
        ) AS week, generate_series(0, 4) AS weekday
        WHERE monday + weekday <> ALL (holidays)
    ), unseen AS MATERIALIZED (
        SELECT * FROM taken JOIN seen USING (student_id) WHERE (last_seen_date >= last_date) IS NOT TRUE
    ), watched AS (
        SELECT student_id, monday, 'activity' AS witness, first_date, last_date, last_seen_date, usual_feeds
        FROM unseen
        JOIN online_week USING (term_code, course_code)
        JOIN (SELECT term_code, course_code, count(*) AS class_size FROM enrolled GROUP BY 1, 2) AS size
            USING (term_code, course_code)
        WHERE 3 * online_count >= class_size AND (monday + 4 <= last_seen_date) IS NOT TRUE
        UNION ALL
        SELECT student_id, monday, 'attendance', first_date, last_date, last_seen_date, usual_feeds
        FROM unseen JOIN registered USING (student_id)
        WHERE seen_date IS NULL AND (monday + 4 <= last_seen_date) IS NOT TRUE
    ), missed AS (
        SELECT student_id, count(DISTINCT day)::int AS unseen_days
        FROM watched
        JOIN teaching_day USING (monday)
        WHERE day BETWEEN first_date AND last_date AND (day <= last_seen_date) IS NOT TRUE
            AND live_feeds @> (usual_feeds || witness)
            AND NOT EXISTS (SELECT FROM registered WHERE (student_id, monday) = (watched.student_id, watched.monday) AND is_excused)
        GROUP BY student_id
    )
    SELECT student_id, last_seen_date, coalesce(unseen_days, 0) FROM seen LEFT JOIN missed USING (student_id);
END;

-- Whether the records hold resits at all is asked every night.
CREATE INDEX resits ON core.results (term_code, course_code) WHERE attempt > 1;

CREATE TABLE reporting.retention_risk (
    student_id text PRIMARY KEY,
    full_name text,
    programme text,
    year_of_study integer,
    adviser_id text,
    adviser_name text,
    term_code text NOT NULL,
    as_of date NOT NULL,
    risk double precision,
    reasons text,
    note text,
    status text NOT NULL,
    last_seen_date date,
    unseen_days integer NOT NULL,
    resit_count integer NOT NULL,
    term_credits double precision,
    expected_credits double precision,
    expected_credits_low double precision,
    expected_credits_high double precision,
    year_credits double precision,
    expected_year_credits double precision,
    expected_year_credits_low double precision,
    expected_year_credits_high double precision,
    progression_risk double precision,
    model_version integer,
    is_baseline boolean
);
CREATE INDEX ON reporting.retention_risk (adviser_id);
CREATE INDEX ON reporting.retention_risk (programme);

ALTER TABLE reporting.student_overview
    ALTER course_code DROP NOT NULL,
    ADD last_seen_date date,
    ADD resit_count integer,
    ADD retention_risk double precision;

CREATE VIEW reporting.gone_already WITH (security_invoker) AS
SELECT student_id, full_name, programme, year_of_study, adviser_id, adviser_name, term_code, last_seen_date, unseen_days,
    risk AS retention_risk, as_of
FROM reporting.retention_risk
WHERE status = 'gone already';

CREATE TABLE reporting.past_outcomes (
    student_id text NOT NULL,
    full_name text,
    programme text,
    year_of_study integer,
    term_code text NOT NULL,
    term_start_date date NOT NULL,
    course_code text NOT NULL,
    course_title text,
    risk_week_3 double precision,
    risk_week_6 double precision,
    risk_week_9 double precision,
    risk_week_12 double precision,
    is_replayed boolean NOT NULL,
    outcome text NOT NULL,
    grade text,
    score double precision,
    is_passed_at_resit boolean NOT NULL,
    has_left boolean,
    as_of date NOT NULL
);
CREATE INDEX ON reporting.past_outcomes (student_id);
CREATE INDEX ON reporting.past_outcomes (term_code, as_of);

COMMENT ON TABLE reporting.retention_risk IS
    'One row for each current student, between terms too: the chance that they do not come back, and when they were last seen.';
COMMENT ON VIEW reporting.gone_already IS
    'The registry''s queue: students in a running course whom no source has seen for a set number of teaching days.';
COMMENT ON TABLE reporting.past_outcomes IS
    'One row for each finished enrolment: the risk at set weeks, and what happened.';

DO $$
DECLARE
    described record;
    current text[] := '{retention_risk,gone_already}';
    everywhere text[] := '{retention_risk,gone_already,past_outcomes}';
    chance text := 'The chance, from 0 to 1, that the student enrols in no term that begins within 300 days of this term''s end, and neither graduates nor takes approved leave.';
BEGIN
    FOR described IN
        SELECT unnest(relations) AS relation, name, meaning FROM (VALUES
            (everywhere, 'student_id', 'The student''s id in the student records.'),
            (everywhere, 'full_name', 'The student''s name, if a source gives it.'),
            (everywhere, 'programme', 'The student''s programme of study in that term, if a source gives it.'),
            (everywhere, 'year_of_study', 'The student''s year of study in that term, if a source gives it.'),
            (current, 'adviser_id', 'The id of the student''s adviser. Empty if they have none.'),
            (current, 'adviser_name', 'The name of the student''s adviser.'),
            (current, 'term_code', 'The student''s running term, or else their latest.'),
            (current, 'as_of', 'The risk uses what was known by the end of this day. It is older than the list when the model was held back.'),
            (current || '{student_overview}', 'last_seen_date', 'The last day on which the student was online, in class, at a gate, borrowing or handing in work. Empty if no source has seen them in their recent terms.'),
            (current, 'unseen_days', 'Teaching days since then on which they would have been seen. Holidays, excused weeks and days without data do not count.'),
            ('{gone_already,student_overview}', 'retention_risk', chance),
            ('{retention_risk,student_overview}', 'resit_count', 'Courses failed in recent terms and not taken again, whose resit results are still to come. Always 0 where the records hold no resits.'),
            ('{retention_risk}', 'risk', chance),
            ('{retention_risk}', 'reasons', 'Up to three facts that raise the risk, strongest first, one on each line.'),
            ('{retention_risk}', 'note', 'Why there is no risk, or what to keep in mind about it.'),
            ('{retention_risk}', 'status', 'The first that is true of: gone already, studying, facing resits, between terms, not enrolled.'),
            ('{retention_risk}', 'term_credits', 'The credits taken in that term. This and the other credit columns are those of reporting.progression.'),
            ('{retention_risk}', 'expected_credits', 'How many of them the student is expected to earn.'),
            ('{retention_risk}', 'expected_credits_low', 'The low end of the 80% range for those credits.'),
            ('{retention_risk}', 'expected_credits_high', 'The high end of that range.'),
            ('{retention_risk}', 'year_credits', 'The credits enrolled for so far in that academic year.'),
            ('{retention_risk}', 'expected_year_credits', 'How many of them the student is expected to earn, with those earned already.'),
            ('{retention_risk}', 'expected_year_credits_low', 'The low end of the 80% range for the year''s credits.'),
            ('{retention_risk}', 'expected_year_credits_high', 'The high end of that range.'),
            ('{retention_risk}', 'progression_risk', 'The chance of missing the progression rule, from 0 to 1.'),
            ('{retention_risk}', 'model_version', 'The version of the model that gave the risk.'),
            ('{retention_risk}', 'is_baseline', 'True if the simple baseline gave it.'),
            ('{student_overview}', 'status', 'One of: on the watchlist, gone already, recently contacted, waiting for a place, not flagged, not scored, facing resits, between terms.'),
            ('{student_overview}', 'course_code', 'The student''s riskiest course. Empty if they have none running.'),
            ('{past_outcomes}', 'term_code', 'The term in which the course was taken.'),
            ('{past_outcomes}', 'term_start_date', 'The day that the term began, by which to order terms.'),
            ('{past_outcomes}', 'course_code', 'The course.'),
            ('{past_outcomes}', 'course_title', 'The course''s title.'),
            ('{past_outcomes}', 'risk_week_3', 'The risk of failing or withdrawing at the end of the course''s third week. Empty if the student had no risk that week.'),
            ('{past_outcomes}', 'risk_week_6', 'The same, at the end of week 6.'),
            ('{past_outcomes}', 'risk_week_9', 'The same, at the end of week 9.'),
            ('{past_outcomes}', 'risk_week_12', 'The same, at the end of week 12.'),
            ('{past_outcomes}', 'is_replayed', 'True if the risks were worked out afterwards, from what was known at the time. Nobody saw them then.'),
            ('{past_outcomes}', 'outcome', 'At the first attempt: passed, failed or withdrawn. Approved leave has no row.'),
            ('{past_outcomes}', 'grade', 'The grade at the first attempt.'),
            ('{past_outcomes}', 'score', 'The score at the first attempt, as a percentage.'),
            ('{past_outcomes}', 'is_passed_at_resit', 'True if a resit was passed.'),
            ('{past_outcomes}', 'has_left', 'True if the student did not come back after this term. Empty until that can be known, at least 300 days after its end.'),
            ('{past_outcomes}', 'as_of', 'What was known by the end of this day is counted.')
        ) AS glossary (relations, name, meaning)
    LOOP
        EXECUTE format('COMMENT ON COLUMN reporting.%I.%I IS %L', described.relation, described.name, described.meaning);
    END LOOP;
END
$$;
