-- Each table's name in braces stands for the rows of that table which the report covers.
-- Risks become whole percentages here, and are never rounded again.

-- name: totals
SELECT
    count(*) AS students, count(*) FILTER (WHERE course_count > 0) AS studying,
    coalesce(max(as_of) FILTER (WHERE risk IS NOT NULL), max(as_of), (SELECT max(as_of) FROM ({course_summary}) AS class)) AS as_of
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
SELECT 'Course risks' AS name, max(as_of) AS as_of FROM reporting.course_risk WHERE model_version IS NOT NULL HAVING count(*) > 0
UNION ALL
SELECT 'Grade forecasts', max(as_of) FROM reporting.grade_forecast HAVING count(*) > 0
UNION ALL
SELECT 'Term outlooks', max(as_of) FROM reporting.term_outlook HAVING count(*) > 0
UNION ALL
SELECT 'Chances of not coming back', max(as_of) FROM reporting.retention_risk WHERE risk IS NOT NULL HAVING count(*) > 0

-- name: students
-- In order of risk. A student is rising when their risk is up by ten points in a week.
SELECT
    student_id AS id, student.full_name AS name, student.programme, student.adviser_id AS adviser, student.adviser_name,
    student.status, student.status = 'on the watchlist' AS is_listed, round(student.risk::numeric * 100)::int AS risk, band,
    round(week_change::numeric * 100)::int AS change,
    (flagged_since IS NOT NULL AND round(week_change::numeric, 2) >= 0.1) IS TRUE AS is_rising,
    student.term_code AS term, course_code AS course, student.note, flagged_since, is_newly_at_risk AS is_new,
    is_provisional, follow_up_date AS follow_up, student.last_seen_date AS last_seen,
    round(retention.risk::numeric * 100)::int AS leaving
FROM ({student_overview}) AS student
LEFT JOIN ({follow_ups}) AS follow_up USING (student_id)
LEFT JOIN reporting.retention_risk AS retention USING (student_id)
ORDER BY student.risk DESC NULLS LAST, student.rank, student_id

-- name: detailed
-- Those whose reasons, history and outlook go into the file. In a large one, that is not everybody.
SELECT student.*
FROM ({student_overview}) AS student
WHERE %(is_small)s OR flagged_since IS NOT NULL OR status = 'gone already' OR retention_risk >= %(medium_risk)s

-- name: outlooks
SELECT
    student_id AS student, round(average)::int AS average, round(average_low)::int AS average_low,
    round(average_high)::int AS average_high, round(outlook.probation_risk::numeric * 100)::int AS probation,
    retention.reasons AS leaving_reasons, nullif(unseen_days, 0) AS unseen_days, nullif(retention.resit_count, 0) AS resits,
    term_credits AS credits, round(expected_credits)::int AS expected_credits, round(expected_credits_low)::int AS credits_low,
    round(expected_credits_high)::int AS credits_high, round(progression_risk::numeric * 100)::int AS progression
FROM ({detailed}) AS student
LEFT JOIN reporting.term_outlook AS outlook USING (student_id, term_code)
LEFT JOIN reporting.retention_risk AS retention USING (student_id)

-- name: contacts
-- Each student's latest ten.
SELECT student_id AS student, contact_date AS day, contact_kind AS kind, contact_note AS note, recorded_by AS recorder
FROM (
    SELECT contacts.*, row_number() OVER (PARTITION BY student_id ORDER BY contact_date DESC, contact_kind = 'tried', contact_id DESC) AS age
    FROM reporting.contacts JOIN ({student_overview}) AS student USING (student_id)
) AS contact
WHERE age <= 10
ORDER BY student_id, age

-- name: nights
-- Published nights, evenly spread from the first of the current terms to the latest.
WITH span AS (
    SELECT min(first_night) AS first_night, max(last_night) AS last_night
    FROM (SELECT DISTINCT term_code FROM ({course_risk}) AS course) AS term,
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
-- `history` holds two numbers for each night: its place among the nights, and the risk.
WITH detailed AS (
    SELECT student_id FROM ({detailed}) AS student
), past AS (
    SELECT student_id, term_code, course_code,
        string_agg(array_position(%(nights)s::date[], as_of) - 1 || ':' || round(risk::numeric * 100), ' ' ORDER BY as_of) AS history
    FROM reporting.risk_history JOIN detailed USING (student_id)
    WHERE as_of = ANY (%(nights)s::date[])
    GROUP BY student_id, term_code, course_code
)
SELECT
    student_id AS student, term_code AS term, course_code AS course, round(course.risk::numeric * 100)::int AS risk, band,
    round(week_change::numeric * 100)::int AS change,
    CASE WHEN detailed.student_id IS NOT NULL AND (%(is_small)s OR band <> 'low') THEN reasons END AS reasons,
    CASE WHEN band <> 'low' THEN basis END AS basis, not_scored_reason AS unscored, grade, history
FROM ({course_risk}) AS course
LEFT JOIN detailed USING (student_id)
LEFT JOIN reporting.grade_forecast USING (student_id, term_code, course_code)
LEFT JOIN past USING (student_id, term_code, course_code)
ORDER BY course.risk DESC NULLS LAST, student_id, course_code

-- name: courses
-- A report on part of a class gives figures for that part, whose students it names anyway, and the whole beside it.
WITH own AS (
    SELECT term_code, course_code, course_title, count(risk) AS students, count(*) FILTER (WHERE band = 'high') AS high,
        count(*) FILTER (WHERE band = 'medium') AS medium, avg(risk) AS risk, avg(week_change) AS change
    FROM ({course_risk}) AS course
    GROUP BY term_code, course_code, course_title
), both_sides AS (
    SELECT term_code, course_code, coalesce(own.course_title, class.course_title) AS title,
        own.students IS NULL AS is_class_only,
        own.students > 0 AND own.students IS DISTINCT FROM student_count
            AND (%(is_limited)s OR student_count IS NOT NULL OR class.as_of IS NULL) AS is_part,
        own, class
    FROM own FULL JOIN ({course_summary}) AS class USING (term_code, course_code)
), chosen AS (
    SELECT term_code, course_code, title, is_part IS TRUE AS is_part, is_class_only, class,
        CASE WHEN is_part THEN (own).students ELSE (class).student_count END AS students,
        CASE WHEN is_part THEN (own).high ELSE (class).high_count END AS high,
        CASE WHEN is_part THEN (own).medium ELSE (class).medium_count END AS medium,
        CASE WHEN is_part THEN (own).risk ELSE (class).average_risk END AS risk,
        CASE WHEN is_part THEN (own).change ELSE (class).week_change END AS change
    FROM both_sides
)
SELECT
    term_code AS term, course_code AS course, title, is_part, is_class_only, students, high, medium,
    is_class_only AND (class).has_turnover AS is_rounded,
    round((students * risk)::numeric)::int AS losses, round(risk::numeric * 100)::int AS risk,
    round(change::numeric * 100)::int AS change,
    (class).student_count AS class_students, round((class).average_risk::numeric * 100)::int AS class_risk,
    round((class).expected_failures_low)::int AS failures_low, round((class).expected_failures_high)::int AS failures_high,
    round((class).expected_withdrawals_low)::int AS withdrawals_low, round((class).expected_withdrawals_high)::int AS withdrawals_high
FROM chosen
ORDER BY students * chosen.risk DESC NULLS LAST, course_code, term_code

-- name: outcomes
-- The latest term only, the lowest-rated course first.
WITH latest AS (
    SELECT * FROM ({learning_outcomes}) AS outcome ORDER BY term_start_date DESC NULLS LAST FETCH FIRST ROW WITH TIES
)
SELECT
    term_code AS term, course_code AS course, course_title AS title, outcome, respondents,
    round(coalesce(observed, predicted)::numeric, 1)::real AS rating, observed IS NULL AS is_predicted, drivers
FROM latest
WHERE coalesce(observed, predicted) IS NOT NULL
ORDER BY avg(coalesce(observed, predicted)) OVER (PARTITION BY term_code, course_code), course_code, term_code,
    coalesce(observed, predicted), outcome

-- name: flag_outcomes
-- What became of the flagged and the rest in the latest year with results, by the week of the flag. It is not
-- limited to the report's students, since they are the ones who stayed.
WITH recent AS (
    SELECT * FROM reporting.past_outcomes
    WHERE term_start_date > (SELECT max(term_start_date) FROM reporting.past_outcomes) - 330
)
SELECT week, array_agg(DISTINCT term_code) AS term_codes, bool_or(is_replayed) AS is_replayed,
    count(*) FILTER (WHERE risk >= %(medium_risk)s) AS flagged,
    count(*) FILTER (WHERE risk >= %(medium_risk)s AND outcome <> 'passed') AS caught,
    count(*) FILTER (WHERE risk < %(medium_risk)s) AS unflagged,
    count(*) FILTER (WHERE risk < %(medium_risk)s AND outcome <> 'passed') AS missed
FROM recent, LATERAL (VALUES (3, risk_week_3), (6, risk_week_6), (9, risk_week_9), (12, risk_week_12)) AS weekly (week, risk)
WHERE risk IS NOT NULL
GROUP BY week
ORDER BY abs(week - 6), week

-- name: outreach
-- The latest terms in which a contact is recorded.
SELECT * FROM reporting.outreach_effect
WHERE contact_kind = 'any' AND tried_count IS DISTINCT FROM 0
ORDER BY term_start_date DESC, term_code
LIMIT 3

-- name: performance
SELECT family, family_title, term_code, model_version, measure, student_count, value
FROM reporting.model_performance
WHERE student_group = 'all'
ORDER BY family, model_version DESC, term_code DESC, measure

-- name: backtests
SELECT * FROM reporting.model_backtests ORDER BY family, measure
