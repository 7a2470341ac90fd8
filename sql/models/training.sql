-- name: terms
SELECT term_code, start_date, end_date FROM core.terms ORDER BY end_date, term_code

-- name: ready_results
-- Each recent term whose results are worth training on, with how many tenths of them are in. A term that
-- gains another tenth therefore counts as new.
SELECT coalesce(array_agg(term_code || ':' || floor(share * 10) ORDER BY term_code), '{}')
FROM (
    SELECT term_code, end_date FROM core.terms WHERE end_date <= %(as_of)s ORDER BY end_date DESC LIMIT 3
) AS term,
LATERAL (
    SELECT avg((outcome <> 'pending')::int) AS share FROM core.standings(%(as_of)s) AS standing
    WHERE standing.term_code = term.term_code AND outcome <> 'withdrawn'
) AS progress
WHERE share >= %(results_share)s OR (share > 0 AND end_date + %(deadline_days)s <= %(as_of)s)

-- name: count_families_that_saw
SELECT count(DISTINCT family) FROM model.attempts
WHERE family = ANY (%(families)s) AND results_seen @> %(results)s::text[] AND as_of <= %(as_of)s

-- name: record_attempt
INSERT INTO model.attempts (family, as_of, results_seen, status, reason)
VALUES (%(family)s, %(as_of)s, %(results)s::text[], %(status)s, %(reason)s)

-- name: demographics
SELECT student_id, gender, ethnicity, age_band, disability, region, deprivation_band FROM core.demographics

-- name: backtest_nights
SELECT term_code, course_code, start_date + day AS as_of, day
FROM core.offerings, (SELECT DISTINCT unnest(%(days)s::int[])) AS chosen (day)
WHERE term_code = %(term_code)s AND day <= least(end_date, current_date) - start_date
