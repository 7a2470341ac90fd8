-- name: running
SELECT term_code, course_code, %(as_of)s::date AS as_of
FROM core.offerings
WHERE %(as_of)s BETWEEN start_date AND end_date
ORDER BY term_code, course_code

-- name: past_nights
-- Nights spread over each recent finished term. Where activity arrives in batches, a night moves back to
-- the day of the last batch, which is when such a campus has something new to score.
WITH finished AS (
    SELECT term_code, course_code, count(*) AS student_count FROM core.outcomes(%(as_of)s) GROUP BY 1, 2
), recent AS (
    SELECT term_code, min(start_date) AS start_date, max(end_date) AS end_date
    FROM finished JOIN core.offerings USING (term_code, course_code)
    GROUP BY term_code
    ORDER BY end_date DESC, term_code
    LIMIT %(history_terms)s
), active AS MATERIALIZED (
    SELECT DISTINCT term_code, event_date FROM core.daily_activity JOIN recent USING (term_code)
), night AS (
    SELECT DISTINCT term_code, coalesce(
        -- Where it arrives daily, a glance at the term's first rows spares reading them all.
        (SELECT event_date FROM (
            SELECT event_date FROM core.daily_activity WHERE term_code = recent.term_code ORDER BY course_code LIMIT 50000
         ) AS glance WHERE event_date = planned LIMIT 1),
        (SELECT max(event_date) FROM active
         WHERE active.term_code = recent.term_code AND event_date BETWEEN planned - 30 AND planned),
        planned
    ) AS as_of
    FROM recent,
        generate_series(0, %(nights_per_term)s - 1) AS step,
        LATERAL (SELECT start_date + ((end_date - start_date) * (step + 0.4) / %(nights_per_term)s)::int) AS plan (planned)
)
SELECT term_code, course_code, as_of, student_count
FROM night JOIN finished USING (term_code) JOIN core.offerings USING (term_code, course_code)
WHERE as_of BETWEEN start_date AND end_date
ORDER BY term_code, course_code, as_of

-- name: other_courses
WITH cut AS MATERIALIZED (
    SELECT * FROM unnest(%(term_codes)s::text[], %(course_codes)s::text[], %(dates)s::date[]) AS cut (term_code, course_code, as_of)
), other AS MATERIALIZED (
    SELECT term_code, course_code, as_of
    FROM (SELECT DISTINCT as_of FROM cut) AS night JOIN core.offerings ON as_of BETWEEN start_date AND end_date
    EXCEPT TABLE cut
)
SELECT DISTINCT term_code, course_code, as_of
FROM other JOIN core.enrolments_as_of(as_of) USING (term_code, course_code)
WHERE EXISTS (TABLE other) AND term_code = ANY (ARRAY(SELECT DISTINCT term_code FROM other))
    AND (student_id, as_of) IN (
        SELECT student_id, as_of FROM cut JOIN core.enrolments_as_of(as_of) USING (term_code, course_code)
        WHERE term_code = ANY (ARRAY(SELECT DISTINCT term_code FROM cut))
    )

-- name: create
-- Who was studying each offering on each night. Every feature query starts from this table.
CREATE TEMPORARY TABLE cohort AS
SELECT
    (row_number() OVER (ORDER BY term_code, course_code, as_of, student_id) - 1)::int AS row_id,
    term_code, course_code, student_id, as_of,
    as_of - offering.start_date AS day,
    offering.end_date - offering.start_date AS length_days
FROM unnest(%(term_codes)s::text[], %(course_codes)s::text[], %(dates)s::date[]) AS cut (term_code, course_code, as_of)
JOIN core.offerings AS offering USING (term_code, course_code)
JOIN core.enrolments_as_of(as_of) AS enrolment USING (term_code, course_code)
LEFT JOIN core.students AS student USING (student_id)
WHERE enrolment.term_code = ANY (%(terms)s)
    AND (enrolled_date <= as_of) IS NOT FALSE AND (withdrawn_date <= as_of) IS NOT TRUE AND (left_date <= as_of) IS NOT TRUE
    AND NOT EXISTS (SELECT FROM core.opt_outs WHERE opt_outs.student_id = enrolment.student_id)
    AND NOT EXISTS (
        SELECT FROM core.results_as_of(as_of) AS result
        WHERE (result.term_code, result.course_code, result.student_id)
                = (enrolment.term_code, enrolment.course_code, enrolment.student_id)
            AND result.outcome IN ('withdrawn', 'leave') AND result.term_code = ANY (%(terms)s)
    );
ANALYZE cohort;

-- name: drop
DROP TABLE cohort

-- name: read
SELECT * FROM cohort ORDER BY row_id

-- name: outcomes
SELECT *, (outcome <> 'passed')::int AS is_at_risk FROM core.outcomes(%(as_of)s)

-- name: coverage_lag
SELECT as_of, as_of - core.find_last_covered(%(dataset)s, as_of) AS lag_days FROM (SELECT DISTINCT as_of FROM cohort) AS night
