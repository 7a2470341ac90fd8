-- These read Moodle's standard log.

-- name: start
SELECT to_timestamp(min(timecreated))::date AS first_date FROM {log}

-- name: times
SELECT timecreated AS occurred_at FROM {log}

-- name: own_events
-- What people did themselves in a course: not through "log in as", a script or a restore, and not anonymously.
-- Outside a module, whatever is not a page is Moodle's own bookkeeping, such as an enrolment at login. The app asks
-- for a submission's status in the background.
SELECT id, timecreated, userid, courseid, contextlevel, contextinstanceid,
    action = 'viewed' AND target IN ('course_module', 'course', 'section') AS is_opening
FROM {log}
WHERE realuserid IS NULL AND anonymous = 0 AND userid > 0 AND courseid > 0
    AND (contextlevel = 70 OR contextlevel = 50 AND crud = 'r') AND origin IN ('web', 'ws') AND target <> 'submission_status'

-- name: steps
-- The course's own pages are activity 0.
SELECT id AS event_id, timecreated AS occurred_at, userid AS student_id, courseid AS course_code,
    CASE WHEN contextlevel = 70 THEN contextinstanceid ELSE 0 END AS activity_id, NOT is_opening AS is_minor
FROM ({own_events}) AS event
WHERE {condition}

-- name: views
-- Each opening counts. So does anything else that is someone's first step in a module that day, such as a link
-- straight to a forum thread: one page can write several events.
SELECT event_id, occurred_at, student_id, course_code, activity_id
FROM ({steps}) AS step
WHERE NOT is_minor OR NOT EXISTS (
    SELECT FROM ({own_events}) AS earlier
    WHERE (userid, courseid) = (student_id, course_code) AND id < event_id
        AND contextlevel = CASE activity_id WHEN 0 THEN 50 ELSE 70 END
        AND contextinstanceid = CASE activity_id WHEN 0 THEN course_code ELSE activity_id END
        AND timecreated BETWEEN occurred_at - 25 * 3600 AND occurred_at + 25 * 3600
        AND to_timestamp(timecreated)::date = to_timestamp(occurred_at)::date
    OFFSET 0  -- or the planner may hash the whole log
)

-- name: next_time
SELECT min(timecreated) AS moment FROM {log} WHERE (timecreated >= %(start)s OR %(start)s IS NULL) AND timecreated < %(end)s

-- name: day_sums
-- What `views` gives on one day, without looking up each minor step. As one text of CSV, it is sent many times faster.
SELECT sum(event_count)::bigint AS event_count, max(highest_id) AS highest_id,
    string_agg(concat_ws(',', course_code, student_id, activity_id, event_count), E'\n') FILTER (WHERE %(has_rows)s) AS rows
FROM (
    SELECT course_code, student_id, activity_id, max(event_id) AS highest_id,
        count(*) FILTER (WHERE NOT is_minor) + ((min(event_id) = min(event_id) FILTER (WHERE is_minor)) IS TRUE)::int AS event_count
    FROM (
        SELECT * FROM ({steps}) AS step
        WHERE occurred_at >= %(start)s AND occurred_at < %(end)s AND (event_id > %(last_id)s) IS NOT TRUE
        OFFSET 0  -- so that `is_minor` is worked out once
    ) AS step
    GROUP BY student_id, activity_id, course_code
) AS sums

-- name: is_in_sample
courseid = ANY(%(courses)s)

-- name: is_seated
courseid = ANY(%(courses)s) AND (courseid, userid) IN (
    SELECT * FROM unnest(%(course_ids)s::bigint[], %(user_ids)s::bigint[])
)

-- name: busy_dates
-- The last day of the last week in which a quarter of a course's class was about.
SELECT courseid AS course_id, to_timestamp(max(last_time))::date AS busy_date
FROM (
    SELECT courseid, count(DISTINCT userid) AS people, max(timecreated) AS last_time FROM ({own_events}) AS event
    WHERE courseid = ANY(%(courses)s) AND timecreated >= date_part('epoch', %(since)s::timestamptz)::bigint
        AND timecreated < date_part('epoch', (%(as_of)s + 1)::timestamptz)::bigint
    GROUP BY courseid, date_trunc('week', to_timestamp(timecreated))
) AS week
LEFT JOIN (
    SELECT instanceid AS courseid, count(DISTINCT userid) AS class_size
    FROM {context} AS context JOIN {role_assignments} ON contextid = context.id
    WHERE contextlevel = 50 AND instanceid = ANY(%(courses)s) AND roleid = ANY(%(student_roles)s)
    GROUP BY instanceid
) AS class USING (courseid)
WHERE people >= greatest(2, class_size / 4.0)
GROUP BY courseid
