-- name: stale_terms
-- Recent terms are brought up to date when a result changes, and otherwise weekly, for leavers and corrections.
SELECT term_code
FROM core.terms AS term,
    LATERAL (SELECT max(as_of) AS shown_date FROM reporting.past_outcomes WHERE term_code = term.term_code) AS shown
WHERE end_date BETWEEN %(as_of)s::date - %(recent_days)s AND %(as_of)s AND (
    shown_date IS NULL OR shown_date <= %(as_of)s::date - 7 OR shown_date <= %(as_of)s AND EXISTS (
        SELECT FROM core.results
        WHERE term_code = term.term_code
            AND (known_from BETWEEN shown_date AND %(as_of)s OR known_until BETWEEN shown_date AND %(as_of)s)
    )
)

-- name: finished_terms
-- The latest first.
SELECT term_code,
    EXISTS (SELECT FROM publishing.risks WHERE term_code = term.term_code) OR EXISTS (
        SELECT FROM reporting.past_outcomes
        WHERE term_code = term.term_code AND NOT is_replayed
            AND num_nonnulls(risk_week_3, risk_week_6, risk_week_9, risk_week_12) > 0
    ) AS was_published,
    (SELECT max(end_date - start_date) FROM core.offerings WHERE term_code = term.term_code) AS length_days
FROM core.terms AS term
WHERE end_date <= %(as_of)s AND term_code IN (SELECT term_code FROM core.outcomes(%(as_of)s))
ORDER BY end_date DESC, term_code

-- name: refresh
-- A week's risk is the last that was published in it, or else a replayed one, or else the one that the row had.
WITH earlier AS (
    DELETE FROM reporting.past_outcomes WHERE term_code = %(term_code)s RETURNING *
), night AS MATERIALIZED (
    SELECT start_date, week, (
        SELECT max(as_of) FROM publishing.risks
        WHERE term_code = %(term_code)s AND as_of BETWEEN start_date + 7 * week - 7 AND start_date + 7 * week - 1
    ) AS as_of
    FROM (SELECT DISTINCT start_date FROM core.offerings WHERE term_code = %(term_code)s) AS start,
        unnest(%(set_weeks)s::int[]) AS week
), weekly AS (
    SELECT DISTINCT ON (course_code, student_id, week) *
    FROM (
        SELECT course_code, student_id, week, risk, false AS is_replayed, 1 AS preference
        FROM publishing.risks JOIN core.offerings USING (term_code, course_code) JOIN night USING (start_date, as_of)
        WHERE term_code = %(term_code)s AND as_of = ANY (ARRAY(SELECT as_of FROM night))
        UNION ALL
        SELECT *, true, 2
        FROM unnest(%(course_codes)s::text[], %(student_ids)s::text[], %(weeks)s::int[], %(risks)s::float8[])
        UNION ALL
        SELECT course_code, student_id, unnest(%(set_weeks)s::int[]),
            unnest(ARRAY[risk_week_3, risk_week_6, risk_week_9, risk_week_12]), is_replayed, 3
        FROM earlier
    ) AS candidate
    WHERE risk IS NOT NULL
    ORDER BY course_code, student_id, week, preference
), predicted AS (
    SELECT course_code, student_id, bool_or(is_replayed) AS is_replayed,
        max(risk) FILTER (WHERE week = 3) AS risk_week_3, max(risk) FILTER (WHERE week = 6) AS risk_week_6,
        max(risk) FILTER (WHERE week = 9) AS risk_week_9, max(risk) FILTER (WHERE week = 12) AS risk_week_12
    FROM weekly
    GROUP BY course_code, student_id
), resat AS (
    SELECT DISTINCT course_code, student_id FROM core.results_as_of(%(as_of)s)
    WHERE term_code = %(term_code)s AND attempt > 1 AND outcome = 'passed'
)
INSERT INTO reporting.past_outcomes (
    student_id, full_name, programme, year_of_study, term_code, term_start_date, course_code, course_title,
    risk_week_3, risk_week_6, risk_week_9, risk_week_12, is_replayed, outcome, grade, score, is_passed_at_resit,
    has_left, as_of
)
SELECT
    student_id, full_name, programme, year_of_study, term_code, term.start_date, course_code, title,
    risk_week_3, risk_week_6, risk_week_9, risk_week_12,
    coalesce(is_replayed, (SELECT bool_or(is_replayed) FROM predicted), false),
    outcome, grade, score, resat.student_id IS NOT NULL, has_left, %(as_of)s
FROM core.outcomes(%(as_of)s)
JOIN core.terms AS term USING (term_code)
JOIN core.offerings USING (term_code, course_code)
LEFT JOIN core.students USING (student_id)
LEFT JOIN core.profiles_as_of(%(as_of)s) USING (term_code, student_id)
LEFT JOIN predicted USING (course_code, student_id)
LEFT JOIN resat USING (course_code, student_id)
LEFT JOIN core.departures(ARRAY[%(term_code)s], %(as_of)s) USING (term_code, student_id)
WHERE term_code = %(term_code)s
