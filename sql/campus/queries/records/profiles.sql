SELECT
    term AS term_code, student_id, programme, year_of_study,
    CASE WHEN is_part_time THEN 'part-time' ELSE 'full-time' END AS study_mode,
    entry_route AS prior_education,
    credits AS term_credits
FROM student_term
