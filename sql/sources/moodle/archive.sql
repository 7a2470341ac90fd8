-- These run in the warehouse.

-- name: stage_ends
-- A view on each seat's first and last day, which carries the seat in place of an activity. An account that has had
-- two holders may be another's between them, and an institution's own suite has to see every row.
INSERT INTO {raw} (course_code, student_id, activity_id, event_date, event_count)
SELECT course_id, user_id, course_id || ' ' || user_id, event_date, event_count
FROM moodle_viewer,
    LATERAL (VALUES (from_date, 1), (least(until_date, %(latest_date)s), %(largest_count)s)) AS day (event_date, event_count)
WHERE NOT %(has_own_suite)s AND from_date <= least(until_date, %(latest_date)s) AND user_id NOT IN (
    SELECT external_id FROM core.identities WHERE id_system = 'moodle' GROUP BY external_id HAVING count(*) > 1
)

-- name: sound_seats
SELECT split_part(activity_id, ' ', 1)::bigint AS course_id, split_part(activity_id, ' ', 2)::bigint AS user_id,
    min(event_date) AS first_date, max(event_date) AS last_date, term_code, course_code, student_id
FROM {checked}
WHERE filter IS NULL AND reason IS NULL
GROUP BY activity_id, term_code, course_code, student_id
HAVING count(*) = 2
