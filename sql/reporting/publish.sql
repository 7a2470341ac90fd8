-- name: choose_runs
-- The lock keeps a family from being rescored halfway through. It does not stop readers.
LOCK TABLE model.score_runs IN SHARE ROW EXCLUSIVE MODE;
SELECT DISTINCT ON (run.family) run.family, run_id, run.as_of, is_published, version_id, is_baseline
FROM model.score_runs AS run JOIN model.versions USING (version_id)
WHERE run.as_of <= %(as_of)s
ORDER BY run.family, run.as_of DESC

-- name: newest_list
SELECT max(as_of) FROM publishing.nights

-- name: mark_published
UPDATE model.score_runs SET is_published = true WHERE run_id = ANY (%(run_ids)s) AND NOT is_published

-- name: prepare
-- Tonight's rows are in no statistics yet, so the planner would take joins of whole tables for look-ups.
SET LOCAL enable_nestloop = off;

CREATE TEMPORARY TABLE studying ON COMMIT DROP AS
SELECT student_id, full_name, programme, adviser_id, adviser_name
FROM (SELECT DISTINCT student_id FROM cohort) AS enrolled
LEFT JOIN core.students USING (student_id)
LEFT JOIN (
    SELECT DISTINCT ON (student_id) student_id, programme
    FROM core.profiles_as_of(%(as_of)s) JOIN core.terms USING (term_code)
    WHERE programme IS NOT NULL AND (start_date <= %(as_of)s OR term_code IN (SELECT term_code FROM cohort))
    ORDER BY student_id, start_date DESC, term_code
) AS latest USING (student_id);
ANALYZE studying (student_id);

INSERT INTO publishing.nights VALUES (%(as_of)s) ON CONFLICT DO NOTHING;

-- name: course_risk
DELETE FROM reporting.course_risk;
INSERT INTO reporting.course_risk
WITH warning AS (
    SELECT term_code, course_code, student_id, outputs, (outputs ->> 'risk')::double precision AS risk
    FROM model.scores WHERE run_id = %(run_id)s
), transfer AS (
    SELECT term_code, course_code, student_id, (outputs ->> 'risk')::double precision AS risk, outputs ->> 'route' AS route,
        %(transfer_run_date)s::date AS as_of, %(transfer_version_id)s::int AS version_id,
        %(transfer_is_baseline)s::boolean AS is_baseline
    FROM model.scores WHERE run_id = %(transfer_run_id)s
), last_night AS (
    SELECT term_code, course_code, student_id, band FROM publishing.risks WHERE as_of = %(last_night)s
), last_week AS (
    SELECT term_code, course_code, student_id, risk FROM publishing.risks WHERE as_of = %(last_week)s
), ranked AS (
    SELECT term_code, course_code, student_id, risk,
        CASE WHEN risk IS NOT NULL THEN
            row_number() OVER (PARTITION BY term_code, course_code ORDER BY risk DESC NULLS LAST, student_id)
        END AS rank,
        outputs
    FROM cohort LEFT JOIN warning USING (term_code, course_code, student_id)
)
SELECT
    student_id, full_name, programme, adviser_id, adviser_name, term_code, course_code, offering.title,
    CASE WHEN outputs IS NULL THEN %(as_of)s ELSE %(run_date)s END,
    ranked.risk,
    publishing.choose_band(ranked.risk, last_night.band, %(medium_risk)s, %(high_risk)s, %(band_margin)s),
    rank,
    round((ranked.risk - last_week.risk) * 1e6) / 1e6,
    nullif(concat_ws(E'\n', outputs #>> '{reasons,0}', outputs #>> '{reasons,1}', outputs #>> '{reasons,2}'), ''),
    outputs ->> 'basis',
    outputs ->> 'note',
    CASE WHEN ranked.risk IS NULL THEN coalesce(outputs ->> 'not_scored_reason', %(missing_reason)s) END,
    CASE WHEN outputs IS NOT NULL THEN %(version_id)s::int END,
    CASE WHEN outputs IS NOT NULL THEN %(is_baseline)s::boolean END,
    transfer.risk, transfer.route, transfer.as_of, transfer.version_id, transfer.is_baseline
FROM ranked
JOIN studying USING (student_id)
JOIN core.offerings AS offering USING (term_code, course_code)
LEFT JOIN transfer USING (term_code, course_code, student_id)
LEFT JOIN last_night USING (term_code, course_code, student_id)
LEFT JOIN last_week USING (term_code, course_code, student_id);

-- name: earlier_nights
-- After missed nights, "a week ago" may be up to two.
SELECT
    (SELECT max(as_of) FROM publishing.risks WHERE as_of < %(run_date)s) AS last_night,
    (SELECT max(as_of) FROM publishing.risks
     WHERE as_of BETWEEN %(run_date)s::date - 14 AND %(run_date)s::date - 7) AS last_week

-- name: history
SELECT publishing.add_term(term_code) FROM cohort GROUP BY term_code;
DELETE FROM publishing.risks WHERE as_of = %(run_date)s;
INSERT INTO publishing.risks
SELECT risk, as_of, band, model_version, is_baseline, term_code, course_code, student_id
FROM reporting.course_risk
WHERE risk IS NOT NULL
ORDER BY student_id;  -- a student's rows of one night then share a page

-- name: course_summary
DELETE FROM reporting.course_summary;
INSERT INTO reporting.course_summary
WITH figures AS (
    SELECT term_code, course_code, as_of, count(*) AS student_count,
        count(*) FILTER (WHERE band = 'high') AS high_count,
        count(*) FILTER (WHERE band = 'medium') AS medium_count,
        -- Sums of floats depend on the order of the rows, and a rerun must give the same figures.
        round(avg(risk)::numeric, 6) AS average_risk,
        CASE WHEN count(week_change) >= 5 THEN round(avg(week_change)::numeric, 6) END AS week_change,
        model_version, is_baseline
    FROM reporting.course_risk
    WHERE risk IS NOT NULL
    GROUP BY term_code, course_code, as_of, model_version, is_baseline
    HAVING count(*) >= 5
)
SELECT term_code, course_code, title, coalesce(as_of, %(as_of)s), student_count, high_count, medium_count,
    average_risk, week_change, model_version, is_baseline
FROM (SELECT DISTINCT term_code, course_code FROM cohort) AS running
JOIN core.offerings USING (term_code, course_code)
LEFT JOIN figures USING (term_code, course_code);

-- name: grade_forecast
DELETE FROM reporting.grade_forecast;
INSERT INTO reporting.grade_forecast
SELECT
    student_id, full_name, programme, adviser_id, adviser_name, term_code, course_code, title, %(run_date)s::date,
    outputs ->> 'grade', (outputs ->> 'probability')::double precision, nullif(outputs -> 'distribution', 'null'),
    (outputs ->> 'risk')::double precision, outputs ->> 'explanation', %(version_id)s::int, %(is_baseline)s::boolean
FROM model.scores
JOIN cohort USING (term_code, course_code, student_id)
JOIN studying USING (student_id)
JOIN core.offerings USING (term_code, course_code)
WHERE run_id = %(run_id)s;

-- name: term_outlook
DELETE FROM reporting.term_outlook;
INSERT INTO reporting.term_outlook
SELECT
    student_id, full_name, programme, adviser_id, adviser_name, term_code, %(run_date)s::date,
    outlook.*, %(version_id)s::int, %(is_baseline)s::boolean
FROM (
    SELECT term_code, student_id, outputs FROM model.scores
    WHERE run_id = %(run_id)s AND (term_code, student_id) IN (SELECT term_code, student_id FROM cohort)
) AS score
JOIN studying USING (student_id),
LATERAL (
    SELECT
        (outputs ->> 'average')::double precision,
        (outputs ->> 'average_low')::double precision,
        (outputs ->> 'average_high')::double precision,
        (outputs ->> 'failed_courses')::double precision,
        (outputs ->> 'failed_courses_low')::double precision,
        (outputs ->> 'failed_courses_high')::double precision,
        (outputs ->> 'loans')::double precision,
        (outputs ->> 'loans_low')::double precision,
        (outputs ->> 'loans_high')::double precision,
        (outputs ->> 'probation_risk')::double precision
) AS outlook;

-- name: newest_outcomes
SELECT greatest(max(as_of), (SELECT max(as_of) FROM reporting.learning_outcomes))
FROM model.score_runs WHERE family = 'cream' AND is_published

-- name: learning_outcomes
-- Two nights' means would give away the few who answered between them, so a row waits for five more responses.
WITH tonight AS (
    SELECT
        term_code, course_code, title, outputs ->> 'outcome' AS outcome, %(run_date)s::date AS as_of,
        (outputs ->> 'respondents')::integer AS respondents, (outputs ->> 'responses')::integer AS responses,
        (outputs ->> 'predicted')::double precision AS predicted, (outputs ->> 'observed')::double precision AS observed,
        (SELECT string_agg(driver, E'\n') FROM jsonb_array_elements_text(nullif(outputs -> 'drivers', 'null')) AS driver),
        %(version_id)s AS model_version, %(is_baseline)s AS is_baseline
    FROM model.scores LEFT JOIN core.offerings USING (term_code, course_code)
    WHERE run_id = %(run_id)s AND (outputs ->> 'respondents')::integer >= 5
), shown AS (
    DELETE FROM reporting.learning_outcomes RETURNING *
), paired AS (
    SELECT tonight, shown, abs(tonight.responses - shown.responses) BETWEEN 1 AND 4 AS is_waiting
    FROM tonight LEFT JOIN shown
        ON (coalesce(tonight.term_code, ''), coalesce(tonight.course_code, ''), tonight.outcome)
            = (coalesce(shown.term_code, ''), coalesce(shown.course_code, ''), shown.outcome)
)
INSERT INTO reporting.learning_outcomes
SELECT (shown).* FROM paired WHERE is_waiting
UNION ALL
SELECT (tonight).* FROM paired WHERE is_waiting IS NOT TRUE
