-- These read the attendance plugin's tables, for the runs that are read tonight.

-- name: status_sets
SELECT array_agg(status.id ORDER BY status.id) AS ids,
    array_agg(status.description::text ORDER BY status.id) AS descriptions,
    array_agg(status.grade::float8 ORDER BY status.id) AS points
FROM {attendance} AS register JOIN {attendance_statuses} AS status ON attendanceid = register.id
WHERE course = ANY(%(courses)s)
GROUP BY register.id, setnumber

-- name: attendance
-- A register can be filled in beforehand, and saved twice.
SELECT DISTINCT ON (number, session.id, userid)
    term_code, course_code, userid AS student_id, to_timestamp(sessdate)::date AS session_date, session.id AS session_id,
    meaning AS status, to_timestamp(greatest(sessdate, timetaken))::date AS known_date
FROM ({run}) AS run
JOIN {attendance} AS register ON course = courseid
JOIN {attendance_sessions} AS session ON attendanceid = register.id
JOIN {attendance_log} AS entry ON sessionid = session.id
JOIN (SELECT number, userid, userid AS studentid FROM ({seat}) AS seat) AS seat USING (number, studentid)
JOIN unnest(%(status_ids)s::bigint[], %(meanings)s::text[]) AS status (statusid, meaning) USING (statusid)
WHERE course = ANY(%(courses)s) AND sessdate >= from_time AND sessdate < until_time
    AND to_timestamp(sessdate)::date <= %(as_of)s
ORDER BY number, session.id, userid, entry.id DESC
