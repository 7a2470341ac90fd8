-- Scores that are carried over from an earlier night leave its history as it was, with those who have left since.

SELECT publishing.add_term(term_code) FROM cohort GROUP BY term_code;
DELETE FROM publishing.risks WHERE as_of = %(run_date)s AND NOT %(is_carried_over)s;
INSERT INTO publishing.risks (risk, as_of, band, model_version, is_baseline, term_code, course_code, student_id)
SELECT risk, as_of, band, model_version, is_baseline, term_code, course_code, student_id
FROM reporting.course_risk
WHERE risk IS NOT NULL AND NOT %(is_carried_over)s
ORDER BY student_id;  -- a student's rows of one night then share a page
