SELECT
    term AS term_code, course AS course_code, student_id,
    held_on AS session_date,
    slot AS session_id,
    CASE code WHEN 'P' THEN 'present' WHEN 'L' THEN 'late' WHEN 'A' THEN 'absent' WHEN 'E' THEN 'excused' END AS status,
    entered_on AS known_date
FROM register_mark
