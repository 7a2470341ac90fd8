-- A day on which a whole group is marked absent is a cancelled class or an untouched register, and so is every
-- day of a register that never shows anyone present. Class by class, each grouping is small.
WITH own AS MATERIALIZED (
    SELECT term_code, course_code, as_of, student.*
    FROM (SELECT DISTINCT term_code, course_code, as_of FROM cohort) AS class, LATERAL (
        WITH entry AS MATERIALIZED (
            SELECT student_id, session_date, session_id, status = 'absent' AS is_absent, status = 'late' AS is_late
            FROM core.attendance_as_of(as_of)
            WHERE (term_code, course_code) = (class.term_code, class.course_code) AND session_date <= as_of AND status <> 'excused'
        )
        SELECT
            student_id,
            count(*) AS sessions,
            count(*) FILTER (WHERE is_absent) AS absences,
            count(*) FILTER (WHERE is_late) AS late_arrivals,
            count(*) FILTER (WHERE session_date > as_of - 21) AS recent_sessions,
            count(*) FILTER (WHERE session_date > as_of - 21 AND is_absent) AS recent_absences,
            coalesce(max(session_date) FILTER (WHERE NOT is_absent), '-infinity') AS last_attended,
            array_agg(session_date) FILTER (WHERE is_absent) AS absent_dates
        FROM entry
        WHERE EXISTS (SELECT FROM entry WHERE NOT is_absent) AND (session_date, session_id) NOT IN (
            SELECT session_date, session_id FROM entry
            GROUP BY session_date, session_id HAVING bool_and(is_absent) AND count(*) >= %(group_size)s
        )
        GROUP BY student_id
    ) AS student
)
SELECT
    row_id, sessions, absences, late_arrivals, recent_sessions, recent_absences,
    CASE WHEN absences = 0 THEN 0
        ELSE (SELECT count(*) FROM unnest(absent_dates) AS absent_date WHERE absent_date > last_attended)
    END AS absence_run
FROM cohort JOIN own USING (term_code, course_code, as_of, student_id)
