-- name: open_terms
SELECT unnest(core.list_open_terms(%(as_of)s)) AS term_code, %(as_of)s::date AS as_of

-- name: closed_terms
-- The recent terms whose leavers are known, the latest first.
SELECT term_code, start_date, end_date, student_count,
    end_date + (
        SELECT least(greatest(percentile_disc(0.9) WITHIN GROUP (ORDER BY known_from - end_date), 0), 90)
        FROM core.results_as_of(%(as_of)s) AS result WHERE result.term_code = terms.term_code AND attempt = 1
    ) AS results_date,
    (SELECT count(*) FROM core.enrolments_as_of(%(as_of)s) AS taken WHERE taken.term_code = terms.term_code) AS enrolment_count
FROM (
    SELECT term_code, count(*) AS student_count
    FROM core.departures(
        ARRAY(SELECT term_code FROM core.terms WHERE end_date > %(as_of)s::date - %(history_days)s), %(as_of)s
    )
    GROUP BY term_code
) AS closed
JOIN core.terms USING (term_code)
ORDER BY end_date DESC, term_code

-- name: labels
SELECT term_code, student_id, has_left::int AS is_at_risk
FROM core.departures(ARRAY(SELECT term_code FROM core.terms), %(as_of)s)

-- name: create_cohort
-- The students whose latest term this was on each night. A night takes those whose draw lies in its share.
CREATE TEMPORARY TABLE cohort AS
SELECT
    (row_number() OVER (ORDER BY term_code, as_of, student_id) - 1)::int AS row_id,
    term_code, student_id, as_of, as_of - start_date AS day, end_date - start_date AS length_days
FROM (
    SELECT as_of, student.*
    FROM (SELECT DISTINCT unnest(%(dates)s::date[])) AS night (as_of), core.current_students(as_of) AS student
) AS current
JOIN unnest(%(term_codes)s::text[], %(dates)s::date[], %(shares)s::float8[], %(turns)s::float8[])
    AS cut (term_code, as_of, share, turn) USING (term_code, as_of)
JOIN core.terms USING (term_code)
WHERE ((hashtextextended(student_id || term_code, %(seed)s) & 1023) + (turn * 1024)::int) %% 1024 < share * 1024;
ANALYZE cohort;

-- name: courses
-- The offerings that a night's students may have been taking, each cut at that night or else at its own last day.
-- Those of a term with results alone have nothing to add to the record.
SELECT night.term_code AS own_term_code, night.as_of AS own_as_of,
    offering.term_code, course_code, least(night.as_of, offering.end_date) AS as_of
FROM unnest(%(term_codes)s::text[], %(dates)s::date[]) AS night (term_code, as_of)
JOIN core.terms AS term USING (term_code)
JOIN core.offerings AS offering ON offering.start_date <= night.as_of
    AND (offering.term_code = night.term_code OR offering.end_date >= least(night.as_of, term.end_date))
    AND offering.start_date <= term.end_date
WHERE offering.term_code IN (
    SELECT term_code FROM core.terms AS found
    WHERE EXISTS (SELECT FROM core.assessments WHERE term_code = found.term_code)
        OR EXISTS (SELECT FROM core.daily_activity WHERE term_code = found.term_code)
        OR EXISTS (SELECT FROM core.attendance WHERE term_code = found.term_code)
)

-- name: sightings
SELECT student_id, unseen_days FROM core.sightings(%(term_codes)s, %(as_of)s, %(holidays)s::date[])
