SELECT row_id, enrolled_date - (as_of - day) AS enrolled_day
FROM cohort JOIN core.enrolments_as_of(as_of) USING (term_code, course_code, student_id)
WHERE term_code = ANY (%(term_codes)s)
