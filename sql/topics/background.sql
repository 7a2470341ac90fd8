SELECT row_id, year_of_study, term_credits, prior_education, study_mode
FROM cohort JOIN core.profiles_as_of(as_of) USING (term_code, student_id)
WHERE term_code = ANY (%(term_codes)s)
