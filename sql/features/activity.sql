-- name: events
-- `offering` is a position in the lists that are given.
SELECT offering::int - 1 AS offering, event.*
FROM unnest(%(term_codes)s::text[], %(course_codes)s::text[], %(last_dates)s::date[])
    WITH ORDINALITY AS asked (term_code, course_code, last_date, offering),
LATERAL (
    SELECT student_id, activity_id, last_date - event_date AS age_days, event_count
    FROM core.daily_activity
    WHERE (term_code, course_code) = (asked.term_code, asked.course_code) AND event_date <= last_date
    OFFSET 0  -- or the planner may read the whole table
) AS event

-- name: types
SELECT offering::int - 1 AS offering, activity_id, activity_type
FROM unnest(%(term_codes)s::text[], %(course_codes)s::text[]) WITH ORDINALITY AS asked (term_code, course_code, offering)
JOIN core.activities USING (term_code, course_code)
WHERE term_code = ANY (%(term_codes)s)
