DELETE FROM reporting.grade_forecast;
INSERT INTO reporting.grade_forecast (
    student_id, full_name, programme, adviser_id, adviser_name, term_code, course_code, course_title, as_of,
    grade, probability, distribution, risk, explanation, model_version, is_baseline
)
SELECT
    student_id, full_name, programme, adviser_id, adviser_name, term_code, course_code, title, %(run_date)s::date,
    model.output(outputs, 'grade'),
    model.output(outputs, 'probability')::double precision,
    model.output(outputs, 'distribution')::jsonb,
    model.output(outputs, 'risk')::double precision,
    model.output(outputs, 'explanation'),
    %(version_id)s::int, %(is_baseline)s::boolean
FROM model.scores
JOIN cohort USING (term_code, course_code, student_id)
JOIN studying USING (student_id)
JOIN core.offerings USING (term_code, course_code)
WHERE run_id = %(run_id)s;
