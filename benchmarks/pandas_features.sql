-- What benchmarks/pandas_features.py reads: rows as they stand, with nothing added up.

-- name: log
SELECT userid, courseid AS course_id, timecreated,
    CASE contextlevel WHEN 70 THEN contextinstanceid ELSE 0 END AS activity_id
FROM mdl_logstore_standard_log
WHERE timecreated >= %(since)s AND timecreated < %(until)s AND realuserid IS NULL AND anonymous = 0
    AND action = 'viewed' AND target IN ('course_module', 'course') AND origin IN ('web', 'ws')

-- name: runs
SELECT course_id, term_code, course_code, from_date FROM core.moodle_runs WHERE term_code = %(term_code)s

-- name: users
SELECT external_id::bigint AS userid, student_id FROM core.identities WHERE id_system = 'moodle'

-- name: activities
SELECT term_code, course_code, activity_id::bigint, activity_type FROM core.activities WHERE term_code = %(term_code)s

-- name: enrolments
SELECT
    term_code, course_code, student_id, start_date, end_date, enrolled_date, withdrawn_date, left_date,
    previous_attempts, year_of_study, term_credits, prior_education, study_mode, outcome, score
FROM core.enrolments
JOIN core.offerings USING (term_code, course_code)
LEFT JOIN core.students USING (student_id)
LEFT JOIN core.profiles USING (term_code, student_id)
LEFT JOIN (
    SELECT term_code, course_code, student_id, outcome, score FROM core.results
    WHERE attempt = 1 AND known_from <= %(as_of)s AND %(as_of)s < known_until
) AS result USING (term_code, course_code, student_id)
WHERE start_date <= %(as_of)s AND end_date > %(as_of)s::date - %(record_days)s
    AND known_from <= %(as_of)s AND %(as_of)s < known_until

-- name: assessments
SELECT term_code, course_code, assessment_id, title, weight, max_score, due_date, position FROM core.assessments
WHERE term_code = %(term_code)s AND known_from <= %(as_of)s AND %(as_of)s < known_until

-- name: submissions
SELECT term_code, course_code, assessment_id, student_id, submitted_date FROM core.submissions
WHERE term_code = %(term_code)s AND known_from <= %(as_of)s AND %(as_of)s < known_until

-- name: marks
SELECT term_code, course_code, assessment_id, student_id, status, score, known_from AS marked_date FROM core.marks
WHERE term_code = %(term_code)s AND known_from <= %(as_of)s AND %(as_of)s < known_until

-- name: extensions
SELECT term_code, course_code, assessment_id, student_id, due_date AS own_due_date FROM core.extensions
WHERE term_code = %(term_code)s AND known_from <= %(as_of)s AND %(as_of)s < known_until
