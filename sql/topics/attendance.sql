-- A day on which a whole group is marked absent is a cancelled class or an untouched register, and so is every
-- day of a register that never shows anyone present.
WITH entry AS MATERIALIZED (
    SELECT term_code, course_code, as_of, student_id, session_date, session_id, status
    FROM (SELECT DISTINCT term_code, course_code, as_of FROM cohort) AS class
    JOIN core.attendance_as_of(as_of) USING (term_code, course_code)
    WHERE term_code = ANY (%(term_codes)s) AND session_date <= as_of AND status <> 'excused'
), held AS MATERIALIZED (
    SELECT term_code, course_code, as_of, session_date, session_id
    FROM (
        SELECT
            term_code, course_code, as_of, session_date, session_id,
            bool_or(status <> 'absent') OR count(*) < %(group_size)s
                AND bool_or(bool_or(status <> 'absent')) OVER (PARTITION BY term_code, course_code, as_of) AS was_held
        FROM entry
        GROUP BY term_code, course_code, as_of, session_date, session_id
    ) AS session
    WHERE was_held
), own AS MATERIALIZED (
    SELECT
        term_code, course_code, as_of, student_id,
        count(*) AS sessions,
        count(*) FILTER (WHERE status = 'absent') AS absences,
        count(*) FILTER (WHERE status = 'late') AS late_arrivals,
        count(*) FILTER (WHERE session_date > as_of - 21) AS recent_sessions,
        count(*) FILTER (WHERE session_date > as_of - 21 AND status = 'absent') AS recent_absences,
        coalesce(max(session_date) FILTER (WHERE status <> 'absent'), '-infinity') AS last_attended,
        array_agg(session_date) FILTER (WHERE status = 'absent') AS absent_dates
    FROM entry JOIN held USING (term_code, course_code, as_of, session_date, session_id)
    GROUP BY term_code, course_code, as_of, student_id
)
SELECT
    row_id, sessions, absences, late_arrivals, recent_sessions, recent_absences,
    (SELECT count(*) FROM unnest(absent_dates) AS absent_date WHERE absent_date > last_attended) AS absence_run
FROM cohort JOIN own USING (term_code, course_code, as_of, student_id)
