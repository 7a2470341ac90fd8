-- name: recent_terms
SELECT coalesce(array_agg(DISTINCT term_code), '{}')
FROM core.offerings
WHERE start_date <= %(last_night)s AND end_date > %(first_night)s::date - %(record_days)s

-- name: summary
-- How each student's courses of the last two years had turned out. One that is still running counts only if they
-- have left it. A record may give a result without an enrolment, or the other way round.
WITH recent AS MATERIALIZED (
    SELECT as_of, term_code, course_code, start_date, end_date
    FROM (SELECT DISTINCT as_of FROM cohort) AS night
    JOIN core.offerings ON start_date <= as_of AND end_date > as_of - %(record_days)s
), taken AS (
    SELECT
        as_of, term_code, course_code, student_id, start_date, end_date, max(withdrawn_date) AS withdrawn_date,
        max(outcome) FILTER (WHERE attempt = 1) AS result,
        max(score) FILTER (WHERE attempt = 1 AND outcome <> 'pending') AS score,
        bool_or(attempt > 1 AND outcome = 'passed') AS is_resit_passed
    FROM (
        SELECT recent.*, student_id, withdrawn_date, NULL::int AS attempt, NULL AS outcome, NULL::float8 AS score
        FROM recent JOIN core.enrolments_as_of(as_of) USING (term_code, course_code)
        WHERE term_code = ANY (%(recent_terms)s) AND withdrawn_date <= as_of
        UNION ALL
        SELECT recent.*, student_id, NULL, attempt, outcome, score
        FROM recent JOIN core.results_as_of(as_of) USING (term_code, course_code)
        WHERE term_code = ANY (%(recent_terms)s) AND end_date < as_of
    ) AS fact
    GROUP BY as_of, term_code, course_code, student_id, start_date, end_date
), decided AS MATERIALIZED (
    SELECT
        as_of, term_code, course_code, student_id, score, is_resit_passed, end_date < as_of AS has_ended,
        (outcome <> 'passed')::int AS failure, as_of - end_date AS age_days
    FROM taken
    LEFT JOIN core.students USING (student_id),
    LATERAL (SELECT core.decide_outcome(result, withdrawn_date, left_date, left_reason, end_date, as_of) AS outcome) AS settled
    -- Leaving before the census is a change of course.
    WHERE outcome IN ('passed', 'failed')
        OR outcome = 'withdrawn' AND (withdrawn_date <= start_date + %(census_days)s) IS NOT TRUE
), class AS MATERIALIZED (
    SELECT as_of, term_code, course_code, avg(failure)::float8 AS class_failure, avg(score) AS class_score
    FROM decided
    GROUP BY as_of, term_code, course_code
), record AS MATERIALIZED (
    SELECT
        student_id, as_of,
        count(*) FILTER (WHERE has_ended) AS earlier_courses,
        count(*) FILTER (WHERE has_ended AND failure = 1) AS earlier_failures,
        count(*) FILTER (WHERE has_ended AND failure = 1 AND is_resit_passed) AS resits_passed,
        avg(score) AS earlier_score,
        count(*) FILTER (WHERE NOT has_ended) AS courses_left,
        min(age_days) FILTER (WHERE has_ended) AS record_age_days,
        sum(weight) AS record_weight,
        sum(weight * failure) / sum(weight) AS recent_failed_share,
        sum(weight * (failure - class_failure)) / sum(weight) AS recent_failure_excess,
        sum(weight * score) / sum(weight) FILTER (WHERE score IS NOT NULL) AS recent_score,
        sum(weight * (score - class_score)) / sum(weight) FILTER (WHERE score IS NOT NULL) AS recent_score_lead,
        sum(weight ^ 4 * failure) / sum(weight ^ 4) AS last_failed_share,
        sum(weight ^ 4 * score) / sum(weight ^ 4) FILTER (WHERE score IS NOT NULL) AS last_score
    FROM decided
    JOIN class USING (as_of, term_code, course_code),
    LATERAL (SELECT CASE WHEN has_ended THEN 0.5::float8 ^ (age_days / %(half_life_days)s::float8) END AS weight) AS aged
    GROUP BY student_id, as_of
)
SELECT
    row_id, previous_attempts, earlier_courses, earlier_failures, resits_passed, earlier_score, courses_left,
    record_age_days, record_weight, recent_failed_share, recent_failure_excess, recent_score, recent_score_lead,
    last_failed_share, last_score
FROM cohort
LEFT JOIN core.enrolments_as_of(cohort.as_of) USING (term_code, course_code, student_id)
LEFT JOIN record USING (student_id, as_of)
