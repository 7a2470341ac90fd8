-- The outlook by itself. studpred/pipeline/prospects.py then brings it into line with the course risks.

DELETE FROM reporting.term_outlook;
INSERT INTO reporting.term_outlook (
    student_id, full_name, programme, adviser_id, adviser_name, term_code, as_of,
    average, average_low, average_high, failed_courses, failed_courses_low, failed_courses_high,
    loans, loans_low, loans_high, probation_risk, model_version, is_baseline
)
SELECT
    student_id, full_name, programme, adviser_id, adviser_name, term_code, %(run_date)s::date,
    model.output(outputs, 'average')::double precision,
    model.output(outputs, 'average_low')::double precision,
    model.output(outputs, 'average_high')::double precision,
    model.output(outputs, 'failed_courses')::double precision,
    model.output(outputs, 'failed_courses_low')::double precision,
    model.output(outputs, 'failed_courses_high')::double precision,
    model.output(outputs, 'loans')::double precision,
    model.output(outputs, 'loans_low')::double precision,
    model.output(outputs, 'loans_high')::double precision,
    model.output(outputs, 'probation_risk')::double precision,
    %(version_id)s::int, %(is_baseline)s::boolean
FROM model.scores
JOIN studying USING (student_id)
WHERE run_id = %(run_id)s AND (term_code, student_id) IN (SELECT term_code, student_id FROM cohort);
