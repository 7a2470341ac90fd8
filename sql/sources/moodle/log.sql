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
WHERE realuserid IS NULL AND anonymous = 0 AND origin IN ('web', 'ws') AND userid > 0 AND courseid > 0
    AND (contextlevel = 70 OR crud = 'r') AND target <> 'submission_status'

-- name: views
-- Each opening counts. So does anything else that is someone's first step in a module that day, such as a link
-- straight to a forum thread: one page can write several events. The course's own pages are activity 0.
SELECT id AS event_id, timecreated AS occurred_at, userid AS student_id, courseid AS course_code,
    CASE WHEN contextlevel = 70 THEN contextinstanceid ELSE 0 END AS activity_id
FROM ({own_events}) AS event
WHERE {condition} AND (is_opening OR NOT EXISTS (
    SELECT FROM ({own_events}) AS earlier
    WHERE earlier.userid = event.userid AND earlier.contextlevel = event.contextlevel
        AND earlier.contextinstanceid = event.contextinstanceid AND earlier.id < event.id
        AND earlier.timecreated BETWEEN date_part('epoch', date_trunc('day', to_timestamp(event.timecreated)))::bigint
            AND event.timecreated
    OFFSET 0  -- or the planner may hash the whole log
))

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
