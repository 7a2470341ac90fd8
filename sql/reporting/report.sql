-- Each table's name in braces stands for the rows of that table which the report covers.

-- name: totals
SELECT
    count(*) AS students,
    count(*) FILTER (WHERE status = 'on the watchlist') AS listed,
    count(*) FILTER (WHERE is_newly_at_risk) AS new,
    count(*) FILTER (WHERE status = 'waiting for a place') AS waiting,
    count(*) FILTER (WHERE status = 'recently contacted') AS contacted,
    count(*) FILTER (WHERE status = 'not scored') AS unscored,
    coalesce(max(as_of) FILTER (WHERE risk IS NOT NULL), max(as_of)) AS as_of,
    max(adviser_name) AS adviser_name
FROM ({student_overview}) AS student

-- name: sources
-- Every night tries every source, so one missing from the last two nights is no longer in use.
SELECT
    source,
    array_agg(dataset ORDER BY dataset) FILTER (WHERE status IN ('failed', 'held_back')) AS failed_datasets,
    bool_or(status = 'running') AS is_unfinished,
    min(last_good_date) AS last_good_date,
    sum(rows_rejected) AS rows_rejected
FROM reporting.data_quality
WHERE is_latest AND NOT is_import
    AND as_of IN (SELECT DISTINCT as_of FROM reporting.data_quality WHERE NOT is_import ORDER BY as_of DESC LIMIT 2)
GROUP BY source
ORDER BY source

-- name: imports
-- Each file is a source of its own. A refused one changed nothing, and whoever imported it was told at the time.
SELECT count(DISTINCT source) AS file_count, max(started_at) AS latest, sum(rows_rejected) AS rows_rejected
FROM reporting.data_quality
WHERE is_latest AND is_import AND status = 'loaded'

-- name: prediction_dates
SELECT 'Course risks' AS name, max(as_of) AS as_of, bool_or(is_baseline) AS is_baseline
FROM reporting.course_risk WHERE model_version IS NOT NULL HAVING count(*) > 0
UNION ALL
SELECT 'Grade forecasts', max(as_of), bool_or(is_baseline) FROM reporting.grade_forecast HAVING count(*) > 0
UNION ALL
SELECT 'Term outlooks', max(as_of), bool_or(is_baseline) FROM reporting.term_outlook HAVING count(*) > 0

-- name: students
SELECT
    student_id AS id, full_name AS name, programme, adviser_id AS adviser, adviser_name, rank, status,
    round(risk::numeric, 3)::real AS risk, band, round(week_change::numeric, 3)::real AS change, term_code AS term,
    course_code AS course, note, flagged_since, is_newly_at_risk AS is_new, last_contact_date AS contacted,
    round(expected_average)::int AS average, round(probation_risk::numeric, 3)::real AS probation
FROM ({student_overview}) AS student
WHERE flagged_since IS NOT NULL
ORDER BY rank, student.risk DESC, student_id

-- name: nights
-- Published nights, evenly spread from the first of the current terms to the latest.
WITH span AS (
    SELECT min(first_night) AS first_night, max(last_night) AS last_night
    FROM (SELECT DISTINCT term_code FROM reporting.course_summary) AS term,
    LATERAL (
        SELECT min(as_of) AS first_night, max(as_of) AS last_night
        FROM reporting.risk_history WHERE risk_history.term_code = term.term_code
    ) AS published
)
SELECT DISTINCT (
    SELECT max(as_of) FROM reporting.risk_history
    WHERE as_of <= first_night + (last_night - first_night) * step / (%(night_count)s - 1)
) AS as_of
FROM span, generate_series(0, %(night_count)s - 1) AS step
WHERE first_night IS NOT NULL
ORDER BY as_of

-- name: enrolments
-- `history` holds two numbers for each night: its place among the nights, and the risk as a percentage.
WITH flagged AS (
    SELECT student_id, course_code AS riskiest FROM ({student_overview}) AS student WHERE flagged_since IS NOT NULL
), past AS (
    SELECT student_id, term_code, course_code,
        string_agg(array_position(%(nights)s::date[], as_of) - 1 || ':' || round(risk * 100), ' ') AS history
    FROM reporting.risk_history JOIN flagged USING (student_id)
    WHERE as_of = ANY (%(nights)s::date[])
    GROUP BY student_id, term_code, course_code
)
SELECT
    student_id AS student, term_code AS term, course_code AS course, round(course.risk::numeric, 3)::real AS risk,
    band, CASE WHEN band <> 'low' OR course_code = riskiest THEN reasons END AS reasons,
    CASE WHEN band <> 'low' THEN basis END AS basis, not_scored_reason AS unscored, grade, history
FROM reporting.course_risk AS course
JOIN flagged USING (student_id)
LEFT JOIN reporting.grade_forecast USING (student_id, term_code, course_code)
LEFT JOIN past USING (student_id, term_code, course_code)
ORDER BY course.risk DESC NULLS LAST, student_id, course_code

-- name: courses
SELECT
    term_code AS term, course_code AS course, course_title AS title, student_count AS students, high_count AS high,
    medium_count AS medium, average_risk AS risk, week_change AS change
FROM ({course_summary}) AS course
ORDER BY average_risk DESC NULLS LAST, course_code, term_code

-- name: outcomes
SELECT
    term_code AS term, course_code AS course, course_title AS title, outcome, respondents,
    round(predicted::numeric, 2)::real AS predicted, round(observed::numeric, 2)::real AS observed, drivers
FROM ({learning_outcomes}) AS outcome
ORDER BY coalesce(outcome.observed, outcome.predicted), course_code, term_code, outcome.outcome

-- name: performance
SELECT
    family, term_code, model_version, measure, max(student_count) AS student_count,
    max(value) FILTER (WHERE student_group = 'all') AS everyone,
    max(value) FILTER (WHERE student_group = 'contacted') AS contacted,
    max(value) FILTER (WHERE student_group = 'not contacted') AS not_contacted
FROM reporting.model_performance
GROUP BY family, term_code, model_version, measure
ORDER BY family, model_version DESC, term_code DESC, measure

-- name: backtests
SELECT * FROM reporting.model_backtests ORDER BY family, measure
