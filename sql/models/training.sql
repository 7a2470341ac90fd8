-- name: terms
SELECT term_code, start_date, end_date FROM core.terms ORDER BY end_date, term_code

-- name: ready_results
-- The latest terms whose results are worth training on, each with how many tenths of them are in, and then the
-- datasets that have had rows. Another tenth therefore counts as new, and so does a source that arrives late.
WITH ready AS (
    SELECT term_code || ':' || floor(share * 10) AS name
    FROM (SELECT * FROM core.terms WHERE end_date <= %(as_of)s ORDER BY end_date DESC, term_code) AS term,
    LATERAL (
        SELECT avg((outcome <> 'pending')::int) AS share FROM core.standings(%(as_of)s) AS standing
        WHERE standing.term_code = term.term_code AND outcome <> 'withdrawn'
    ) AS progress
    WHERE share >= %(results_share)s OR (share > 0 AND end_date + %(deadline_days)s <= %(as_of)s)
    ORDER BY end_date DESC, term_code
    LIMIT 3
)
SELECT ARRAY(
    TABLE ready
    UNION SELECT dataset FROM core.loads WHERE rows_merged > 0 AND EXISTS (TABLE ready)
    ORDER BY 1
)

-- name: count_families_that_saw
-- An attempt that was killed is made again, but not for ever.
SELECT count(*) FROM (
    SELECT FROM model.attempts
    WHERE family = ANY (%(families)s) AND results_seen @> %(results)s::text[] AND as_of <= %(as_of)s
    GROUP BY family
    HAVING bool_or(status <> 'started') OR count(*) >= 3
) AS tried

-- name: start_attempt
INSERT INTO model.attempts (family, as_of, results_seen, status, reason)
VALUES (%(family)s, %(as_of)s, %(results)s::text[], 'started', 'it has not finished')
RETURNING attempt_id

-- name: end_attempt
UPDATE model.attempts SET status = %(status)s, reason = %(reason)s WHERE attempt_id = %(attempt_id)s

-- name: demographics
SELECT student_id, gender, ethnicity, age_band, disability, region, deprivation_band FROM core.demographics

-- name: backtest_nights
SELECT term_code, course_code, start_date + day AS as_of, day
FROM core.offerings, (SELECT DISTINCT unnest(%(days)s::int[])) AS chosen (day)
WHERE term_code = %(term_code)s AND day <= least(end_date, current_date) - start_date

-- name: backtest_term_nights
-- A day may lie past the term's end. Its offerings are listed with it, for the families that read them.
SELECT term_code, course_code, terms.start_date + day AS as_of, day
FROM core.terms JOIN core.offerings USING (term_code), (SELECT DISTINCT unnest(%(days)s::int[])) AS chosen (day)
WHERE term_code = %(term_code)s AND terms.start_date + day <= current_date
