-- name: class_sizes
-- A term counts as a class of one, so that a campus without enrolments still has teaching days.
SELECT start_date, end_date, 1 AS size FROM core.terms
WHERE NOT EXISTS (SELECT FROM core.enrolments WHERE enrolments.term_code = terms.term_code)
UNION ALL
SELECT start_date, end_date, size
FROM core.offerings
JOIN (
    SELECT term_code, course_code, count(*) AS size FROM core.enrolments WHERE known_until = 'infinity' GROUP BY 1, 2
) AS class USING (term_code, course_code)

-- name: quiet_days
SELECT quiet_date FROM core.quiet_days

-- name: accept
INSERT INTO core.quiet_days (quiet_date, reason)
SELECT generate_series(%(first_date)s, %(last_date)s, '1 day')::date, %(reason)s
ON CONFLICT (quiet_date) DO UPDATE SET reason = excluded.reason

-- name: cover
INSERT INTO core.coverage (dataset, covered_date)
SELECT %(dataset)s, day FROM unnest(%(days)s::date[]) AS day
WHERE NOT EXISTS (SELECT FROM core.expiries WHERE dataset = %(dataset)s AND day < first_date)
ON CONFLICT DO NOTHING

-- name: uncover
DELETE FROM core.coverage WHERE dataset = %(dataset)s AND covered_date = ANY (%(days)s::date[])
