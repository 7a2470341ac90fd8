-- Each query reads one term of the temporary table `cohort`, so that memory follows a term's size, and a
-- night's time does not follow the length of history. Standing among classmates is worked out from these rows.

-- name: background
SELECT
    row_id, previous_attempts, year_of_study, term_credits, prior_education, study_mode,
    enrolled_date - (as_of - day) AS enrolled_day
FROM cohort
JOIN core.enrolments AS enrolment USING (term_code, course_code, student_id)
LEFT JOIN core.profiles_as_of(as_of) USING (term_code, student_id)
WHERE term_code = %(term_code)s AND enrolment.known_from <= as_of AND as_of < enrolment.known_until

-- name: record
-- How each student's other courses of the last two years had turned out. One that is still running counts
-- only if they have left it.
WITH night AS MATERIALIZED (
    SELECT DISTINCT student_id, as_of FROM cohort WHERE term_code = %(term_code)s
), taken AS (
    SELECT student_id, as_of, outcome, score, true AS has_ended
    FROM night
    JOIN core.results AS result USING (student_id)
    JOIN core.offerings USING (term_code, course_code)
    WHERE term_code = ANY(%(recent_terms)s) AND attempt = 1 AND outcome <> 'pending'
        AND end_date < as_of AND end_date > as_of - %(record_days)s AND known_from <= as_of AND as_of < known_until
        AND (outcome <> 'withdrawn' OR NOT EXISTS (
            SELECT FROM core.enrolments
            WHERE (term_code, course_code, student_id) = (result.term_code, result.course_code, result.student_id)
                AND withdrawn_date <= start_date + %(census_days)s AND known_from <= as_of AND as_of < known_until
        ))
    UNION ALL
    SELECT student_id, as_of, 'withdrawn', NULL, end_date < as_of
    FROM night
    JOIN core.enrolments AS enrolment USING (student_id)
    JOIN core.offerings USING (term_code, course_code)
    WHERE term_code = ANY(%(recent_terms)s) AND withdrawn_date IS NOT NULL
        AND withdrawn_date <= as_of AND withdrawn_date > start_date + %(census_days)s
        AND end_date > as_of - %(record_days)s AND known_from <= as_of AND as_of < known_until
        AND (end_date >= as_of OR NOT EXISTS (
            SELECT FROM core.results
            WHERE (term_code, course_code, student_id) = (enrolment.term_code, enrolment.course_code, enrolment.student_id)
                AND attempt = 1 AND outcome <> 'pending' AND known_from <= as_of AND as_of < known_until
        ))
), record AS MATERIALIZED (
    SELECT
        student_id, as_of,
        count(*) FILTER (WHERE has_ended) AS earlier_courses,
        count(*) FILTER (WHERE has_ended AND outcome <> 'passed') AS earlier_failures,
        avg(score) AS earlier_score,
        count(*) FILTER (WHERE NOT has_ended) AS courses_left
    FROM taken
    GROUP BY student_id, as_of
)
SELECT row_id, earlier_courses, earlier_failures, earlier_score, courses_left
FROM cohort JOIN record USING (student_id, as_of)
WHERE term_code = %(term_code)s

-- name: withdrawals
-- How many of each class have withdrawn since the census, and its students times the share of the offering
-- in which they could have.
SELECT
    course_code, as_of,
    count(*) FILTER (WHERE withdrawn_date <= as_of) AS class_withdrawals,
    count(*) * greatest(day - %(census_days)s, 0)::real / greatest(length_days, 1) AS class_exposure
FROM (SELECT DISTINCT term_code, course_code, as_of, day, length_days FROM cohort WHERE term_code = %(term_code)s) AS class
JOIN core.enrolments USING (term_code, course_code)
WHERE known_from <= as_of AND as_of < known_until AND (enrolled_date <= as_of) IS NOT FALSE
    AND (withdrawn_date <= least(as_of, as_of - day + %(census_days)s)) IS NOT TRUE
GROUP BY course_code, as_of, day, length_days

-- name: recent_terms
SELECT coalesce(array_agg(DISTINCT term_code), '{}')
FROM core.offerings
WHERE start_date <= %(last_night)s AND end_date > %(first_night)s::date - %(record_days)s

-- name: create_pieces
-- The pieces of work in play on each night. Work that nobody has handed in or had marked says nothing about
-- any one student: it is not due yet, or is done on paper, or its feed has stopped.
DROP TABLE IF EXISTS pg_temp.piece;
CREATE TEMPORARY TABLE piece AS
SELECT
    (row_number() OVER (ORDER BY course_code, as_of, due_date, position, assessment_id) - 1)::int AS piece_id, *
FROM (
    SELECT
        term_code, course_code, as_of, assessment_id, due_date, position, max_score,
        coalesce(title, 'assessment ' || assessment_id) AS title,
        coalesce(weight / nullif(sum(weight) OVER class, 0), 1.0 / count(*) OVER class) AS weight
    FROM (SELECT DISTINCT term_code, course_code, as_of FROM cohort WHERE term_code = %(term_code)s) AS night
    JOIN core.assessments USING (term_code, course_code)
    WHERE known_from <= as_of AND as_of < known_until
    WINDOW class AS (PARTITION BY course_code, as_of)
) AS listed, LATERAL (
    SELECT source FROM core.submissions
    WHERE (term_code, course_code, assessment_id) = (listed.term_code, listed.course_code, listed.assessment_id)
        AND submitted_date <= as_of AND known_from <= as_of AND as_of < known_until
    UNION ALL
    SELECT source FROM core.marks
    WHERE (term_code, course_code, assessment_id) = (listed.term_code, listed.course_code, listed.assessment_id)
        AND status = 'marked' AND known_from <= as_of AND as_of < known_until
    LIMIT 1
) AS first_record;
ANALYZE piece;

-- name: pieces
SELECT piece_id, course_code, as_of, source, title, weight FROM piece ORDER BY piece_id

-- name: work
-- A row for each student and piece of work that is expected of them. Days count from the night in hand.
SELECT
    row_id, piece_id,
    CASE WHEN extension.student_id IS NULL THEN piece.due_date ELSE extension.due_date END - as_of AS due_day,
    extension.student_id IS NOT NULL AS has_extension,
    submitted_date - as_of AS submitted_day,
    greatest(submission.known_from, mark.known_from, as_of - 9999) - as_of AS known_day,
    CASE WHEN status = 'marked' THEN 100 * score / nullif(max_score, 0) END::real AS mark,
    submitted_date IS NOT NULL OR status IS NOT DISTINCT FROM 'marked' AS is_done
FROM cohort
JOIN piece USING (term_code, course_code, as_of)
LEFT JOIN core.submissions AS submission
    ON (submission.term_code, submission.course_code, submission.student_id, submission.assessment_id)
        = (cohort.term_code, cohort.course_code, cohort.student_id, piece.assessment_id)
    AND submitted_date <= as_of AND submission.known_from <= as_of AND as_of < submission.known_until
LEFT JOIN core.marks AS mark
    ON (mark.term_code, mark.course_code, mark.student_id, mark.assessment_id)
        = (cohort.term_code, cohort.course_code, cohort.student_id, piece.assessment_id)
    AND mark.known_from <= as_of AND as_of < mark.known_until
LEFT JOIN core.extensions AS extension
    ON (extension.term_code, extension.course_code, extension.student_id, extension.assessment_id)
        = (cohort.term_code, cohort.course_code, cohort.student_id, piece.assessment_id)
    AND extension.known_from <= as_of AND as_of < extension.known_until
WHERE cohort.term_code = %(term_code)s AND (status IN ('excused', 'not_assigned')) IS NOT TRUE

-- name: coverage
SELECT covered_date FROM core.coverage WHERE dataset = 'activity' AND covered_date <= %(last_night)s ORDER BY 1

-- name: activity
-- One pass over each class's events, up to the last date that the feed covers, for each student and type of
-- activity. Bit n of `day_bits` is set if they were active n days before that date, which spares a second
-- grouping by day.
WITH night AS MATERIALIZED (
    SELECT *, (
        SELECT max(covered_date) FROM core.coverage
        WHERE dataset = 'activity' AND covered_date BETWEEN as_of - %(stale_days)s AND as_of
    ) AS last_date
    FROM (SELECT DISTINCT term_code, course_code, as_of FROM cohort WHERE term_code = %(term_code)s) AS class
), totals AS MATERIALIZED (
    SELECT course_code, as_of, student.*
    FROM night, LATERAL (
        WITH item AS MATERIALIZED (
            SELECT
                student_id, activity_id,
                sum(event_count)::int AS events,
                sum(event_count) FILTER (WHERE event_date > last_date - 28)::int AS month_events,
                sum(event_count) FILTER (WHERE event_date > last_date - 56)::int AS two_month_events,
                sum(event_count) FILTER (WHERE event_date > last_date - 7)::int AS week_events,
                bit_or(1::bigint << (last_date - event_date)) FILTER (WHERE event_date > last_date - 63) AS day_bits
            FROM core.daily_activity
            WHERE (term_code, course_code) = (night.term_code, night.course_code) AND event_date <= last_date
            GROUP BY student_id, activity_id
        ), opened AS MATERIALIZED (
            -- An activity is fresh when those who opened it did so this month rather than before.
            SELECT *, (
                SELECT activity_type FROM core.activities
                WHERE (term_code, course_code, activity_id) = (night.term_code, night.course_code, used.activity_id)
            )
            FROM (
                SELECT
                    activity_id,
                    count(month_events)::float8
                        / greatest(count(month_events) + count(nullif(events, month_events)), 1) AS freshness
                FROM item GROUP BY activity_id
            ) AS used
        )
        SELECT
            student_id, activity_type,
            sum(events) AS events,
            coalesce(sum(month_events), 0) AS month_events,
            coalesce(sum(two_month_events), 0) - coalesce(sum(month_events), 0) AS previous_month_events,
            coalesce(sum(week_events), 0) AS week_events,
            count(*) AS items,
            count(month_events) AS month_items,
            coalesce(sum(freshness) FILTER (WHERE month_events IS NOT NULL), 0) AS freshness,
            coalesce(bit_or(day_bits), 0) AS day_bits
        FROM item JOIN opened USING (activity_id)
        GROUP BY student_id, activity_type
    ) AS student
    WHERE last_date IS NOT NULL
)
SELECT
    row_id, activity_type, events, month_events, previous_month_events, week_events, items, month_items,
    freshness, day_bits
FROM cohort JOIN totals USING (course_code, as_of, student_id)
WHERE term_code = %(term_code)s

-- name: gradebook_date
-- If a source of marks or submissions is failing, the last date that it did load. Otherwise NULL.
SELECT min(loaded_date) FROM (
    SELECT max(as_of) FILTER (WHERE status = 'loaded') AS loaded_date, max(as_of) AS tried_date
    FROM core.loads
    WHERE dataset IN ('marks', 'submissions') AND NOT is_import AND as_of <= %(as_of)s
    GROUP BY source, dataset
) AS feed
WHERE loaded_date < tried_date AND tried_date > %(as_of)s::date - 7
