SELECT
    term AS term_code, course AS course_code, student_id,
    registered_on AS enrolled_date,
    withdrawn_on AS withdrawn_date,
    attempt - 1 AS previous_attempts
FROM registration
