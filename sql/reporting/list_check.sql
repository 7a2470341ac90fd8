-- Tonight's enrolments and scores, beside the list that readers have.

-- name: last_list
SELECT *, EXISTS (SELECT FROM core.loads WHERE load_id > last_load_id AND is_import AND status = 'loaded') AS has_new_import
FROM publishing.nights
ORDER BY as_of DESC
LIMIT 1

-- name: sources
-- Every night tries every source, so one that is missing from the last two nights is no longer in use.
SELECT DISTINCT ON (source) source, status = 'loaded' AS is_sound
FROM core.loads
WHERE NOT is_import AND status <> 'running'
    AND as_of IN (SELECT DISTINCT as_of FROM core.loads WHERE NOT is_import ORDER BY as_of DESC LIMIT 2)
ORDER BY source, started_at DESC, status = 'loaded'

-- name: size
-- Counted without matching names, which may have changed. Offerings that ended or began in between are left out.
WITH counted AS (
    SELECT term_code, course_code, student_id, 1 AS shown, 0 AS tonight FROM publishing.course_risk
    UNION ALL
    SELECT term_code, course_code, student_id, 0, 1 FROM cohort
), continuing AS (
    SELECT counted.*, (start_date > %(last_date)s::date - %(settling_days)s) IS TRUE AS is_settling
    FROM counted LEFT JOIN core.offerings USING (term_code, course_code)
    WHERE (end_date < %(as_of)s OR start_date > %(last_date)s) IS NOT TRUE
), by_offering AS (
    SELECT is_settling, sum(shown) AS shown, sum(tonight) AS tonight FROM continuing GROUP BY term_code, course_code, is_settling
), by_student AS (
    SELECT FROM continuing GROUP BY student_id HAVING sum(shown) <> sum(tonight)
)
SELECT
    coalesce(sum(shown), 0)::int AS shown, coalesce(sum(tonight), 0)::int AS tonight,
    coalesce(sum(shown) FILTER (WHERE is_settling), 0)::int AS settling,
    coalesce(sum(greatest(tonight - shown, 0)) FILTER (WHERE is_settling), 0)::int AS joined_while_settling,
    (SELECT count(*) FROM by_student) AS student_count
FROM by_offering

-- name: risks
-- The enrolments that had a risk on the last list and were scored again, flagged and unflagged apart.
SELECT
    band <> 'low' AS was_flagged, count(*) AS enrolment_count, count(DISTINCT student_id) AS student_count,
    count(*) FILTER (WHERE tonight.risk IS NULL) AS unscored_count,
    avg(shown.risk) FILTER (WHERE tonight.risk IS NOT NULL) AS shown_risk, avg(tonight.risk) AS risk,
    stddev_pop(tonight.risk - shown.risk) AS spread,
    avg(((term_code, course_code) IN (
        SELECT term_code, course_code FROM core.assessments_as_of(%(as_of)s)
        WHERE due_date BETWEEN %(first_due_date)s AND %(last_due_date)s
    ))::int)::float8 AS deadline_share,
    bool_or(model_version <> %(version_id)s) AS has_new_model
FROM publishing.course_risk AS shown
JOIN cohort USING (term_code, course_code, student_id)
JOIN (
    SELECT term_code, course_code, student_id, model.output(outputs, 'risk')::double precision AS risk,
        model.output(outputs, 'note') AS note
    FROM model.scores WHERE run_id = %(run_id)s
) AS tonight USING (term_code, course_code, student_id)
-- While a source is down, a score whose note has changed says for itself what it lacks.
WHERE shown.risk IS NOT NULL AND NOT (%(is_a_source_down)s AND shown.note IS DISTINCT FROM tonight.note)
GROUP BY was_flagged
ORDER BY was_flagged

-- name: hold
UPDATE publishing.nights
SET first_held_date = least(first_held_date, %(as_of)s), last_held_date = greatest(last_held_date, %(as_of)s)
WHERE as_of = (SELECT max(as_of) FROM publishing.nights)

-- name: record_list
INSERT INTO publishing.nights (as_of, sound_sources, last_load_id)
VALUES (%(as_of)s, %(sound_sources)s::text[], (SELECT coalesce(max(load_id), 0) FROM core.loads))
ON CONFLICT (as_of) DO UPDATE
SET sound_sources = excluded.sound_sources, last_load_id = excluded.last_load_id, first_held_date = NULL, last_held_date = NULL
