-- name: allow_look_ups
-- Current students' results are a small part of a long history, and an index finds them.
SET LOCAL enable_nestloop = on

-- name: career
-- Each term that each row's student has taken, as it stood on the row's night.
WITH taken AS (
    SELECT
        row_id, as_of, student_id, term_code, course_code, max(withdrawn_date) AS withdrawn_date,
        max(outcome) FILTER (WHERE attempt = 1) AS result,
        max(score) FILTER (WHERE attempt = 1 AND outcome IN ('passed', 'failed')) AS score,
        bool_or(attempt > 1 AND outcome = 'passed') IS TRUE AS is_resit_passed
    FROM (
        SELECT row_id, as_of, student_id, fact.term_code, course_code, withdrawn_date,
            NULL::int AS attempt, NULL AS outcome, NULL::float8 AS score
        FROM cohort JOIN core.enrolments_as_of(as_of) AS fact USING (student_id)
        WHERE (enrolled_date <= as_of) IS NOT FALSE AND fact.term_code = ANY (%(begun_terms)s)
        UNION ALL
        SELECT row_id, as_of, student_id, fact.term_code, course_code, NULL, attempt, outcome, score
        FROM cohort JOIN core.results_as_of(as_of) AS fact USING (student_id)
    ) AS fact
    GROUP BY row_id, as_of, student_id, term_code, course_code
), by_term AS (
    SELECT
        row_id, as_of, student_id, term_code,
        count(*) AS courses,
        count(*) FILTER (WHERE outcome <> 'pending') AS decided,
        count(*) FILTER (WHERE outcome = 'failed') AS failed,
        count(*) FILTER (WHERE outcome = 'withdrawn') AS withdrawn,
        count(*) FILTER (WHERE outcome IN ('failed', 'withdrawn') AND is_resit_passed) AS resits_passed,
        count(credits) = count(*) AS has_credits,
        sum(weight) AS credits,
        coalesce(sum(weight) FILTER (WHERE outcome = 'passed' OR is_resit_passed), 0) AS earned,
        sum(weight * score) / nullif(sum(weight) FILTER (WHERE score IS NOT NULL), 0) AS score
    FROM taken
    JOIN core.offerings USING (term_code, course_code),
    -- Those who are scored have not left.
    LATERAL (
        SELECT core.decide_outcome(result, withdrawn_date, NULL, NULL, end_date, as_of) AS outcome, coalesce(credits, 1) AS weight
    ) AS settled
    -- Leaving before the census is a change of course.
    WHERE outcome <> 'leave' AND (withdrawn_date <= least(as_of, start_date + %(census_days)s)) IS NOT TRUE
    GROUP BY row_id, as_of, student_id, term_code
)
SELECT row_id, term_code, as_of - start_date AS start_age, as_of - end_date AS end_age,
    courses, decided, failed, withdrawn, resits_passed, has_credits, credits, earned,
    coalesce(score, given.average) AS score
FROM by_term
JOIN core.terms USING (term_code)
LEFT JOIN core.term_averages_as_of(as_of) AS given USING (student_id, term_code)
WHERE start_date <= as_of
ORDER BY row_id, end_date, term_code

-- name: begun_terms
SELECT ARRAY(SELECT term_code FROM core.terms WHERE start_date <= (SELECT max(as_of) FROM cohort))

-- name: profiles
SELECT row_id, programme, year_of_study, study_mode
FROM cohort JOIN core.profiles_as_of(as_of) USING (student_id, term_code)

-- name: finalists
SELECT row_id, finalist.student_id IS NOT NULL AS may_finish_unseen,
    as_of >= coalesce((SELECT min(left_date) FROM core.students WHERE left_reason = 'graduated'), 'infinity') AS has_graduates
FROM cohort
LEFT JOIN core.unclear_finalists(%(term_codes)s, (SELECT max(as_of) FROM cohort)) AS finalist USING (term_code, student_id)

-- name: registration
-- Who has enrolled for a later term, among all those of the row's term who have not left.
WITH night AS MATERIALIZED (
    SELECT term_code, as_of, end_date FROM (SELECT DISTINCT term_code, as_of FROM cohort) AS cut JOIN core.terms USING (term_code)
), member AS (
    SELECT term_code, as_of, student_id,
        bool_or(is_later) AS is_registered, bool_or(is_later AND start_date <= as_of) AS has_returned
    FROM (
        SELECT night.term_code, as_of, student_id, term.start_date, term.end_date > night.end_date AS is_later
        FROM night
        JOIN core.terms AS term ON term.term_code = night.term_code
            OR term.end_date > night.end_date AND term.start_date <= night.end_date + core.return_days()
        JOIN core.registrations(as_of) AS taken ON taken.term_code = term.term_code
    ) AS taken
    LEFT JOIN core.students USING (student_id)
    WHERE (left_date <= as_of) IS NOT TRUE
    GROUP BY term_code, as_of, student_id
    HAVING NOT bool_and(is_later)
), compared AS MATERIALIZED (
    SELECT term_code, as_of, student_id, is_registered::int,
        avg(is_registered::int) OVER peers AS registered_share, avg(has_returned::int) OVER peers AS returned_share
    FROM member
    WINDOW peers AS (PARTITION BY term_code, as_of)
), running AS (
    SELECT DISTINCT night.term_code, as_of, student_id
    FROM night
    JOIN core.offerings AS offering ON offering.term_code = night.term_code AND offering.end_date >= as_of
    JOIN core.enrolments_as_of(as_of) AS taken ON (taken.term_code, taken.course_code) = (offering.term_code, offering.course_code)
    WHERE night.end_date < as_of AND (withdrawn_date <= as_of) IS NOT TRUE
)
SELECT row_id, is_registered, registered_share, returned_share, (running.student_id IS NOT NULL)::int AS is_still_studying
FROM cohort
JOIN compared USING (term_code, as_of, student_id)
LEFT JOIN running USING (term_code, as_of, student_id)
