SELECT login AS staff_id, full_name, email, student_id, programme, term AS term_code, course AS course_code
FROM staff_duty
