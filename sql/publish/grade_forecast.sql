-- The course risk says whether a student passes, and the forecast only divides each outcome among its grades.
-- Where there is no course risk, the forecast's own stands in for it, and is not shown.

DELETE FROM reporting.grade_forecast;
INSERT INTO reporting.grade_forecast (
    student_id, full_name, programme, adviser_id, adviser_name, term_code, course_code, course_title, as_of,
    grade, probability, distribution, risk, explanation, model_version, is_baseline
)
WITH enrolment AS (
    SELECT
        student_id, full_name, programme, adviser_id, adviser_name, term_code, course_code, course_title, outputs,
        risk AS course_risk,
        coalesce(risk, model.output(outputs, 'risk')::double precision) AS risk,
        coalesce(
            publishing.find_withdrawal_risk(
                risk, withdrawal_risk, (SELECT share FROM publishing.withdrawal_share), end_date - as_of, end_date - start_date
            ),
            model.output(outputs, 'withdrawal_risk')::double precision
        ) AS withdrawal_risk
    FROM model.scores
    JOIN reporting.course_risk USING (term_code, course_code, student_id)
    JOIN core.offerings USING (term_code, course_code)
    WHERE run_id = %(run_id)s
), forecast AS MATERIALIZED (
    SELECT *, (
        SELECT jsonb_object_agg(key, round(share * chance * 1e6) / 1e6)
        FROM (
            SELECT key, value::double precision, 1 - risk FROM jsonb_each(outputs -> 'grades_if_passed')
            UNION ALL
            SELECT key, value::double precision, greatest(risk - withdrawal_risk, 0) FROM jsonb_each(outputs -> 'grades_if_failed')
            UNION ALL
            SELECT key, value::double precision, withdrawal_risk FROM jsonb_each(outputs -> 'grades_if_withdrawn')
        ) AS graded (key, share, chance)
    ) AS distribution
    FROM enrolment
)
SELECT
    student_id, full_name, programme, adviser_id, adviser_name, term_code, course_code, course_title, %(run_date)s::date,
    grade, (distribution -> grade)::double precision, distribution, course_risk,
    -- A sentence is shown when its own evidence points the same way as the risk, and about as strongly.
    CASE WHEN (evidence_risk >= 0.5) = (risk >= 0.5) AND abs(evidence_risk - risk) <= 0.15 THEN
        model.output(outputs, CASE WHEN risk >= 0.5 THEN 'fail_sentence' ELSE 'pass_sentence' END)
    END,
    %(version_id)s::int, %(is_baseline)s::boolean
FROM forecast,
LATERAL (
    SELECT model.output(outputs, 'evidence_risk')::double precision AS evidence_risk, CASE
        WHEN risk < 0.5 THEN model.output(outputs, 'grade_if_passed')
        WHEN distribution -> (outputs ->> 'grade_if_failed') >= distribution -> (outputs ->> 'grade_if_withdrawn')
            THEN model.output(outputs, 'grade_if_failed')
        ELSE model.output(outputs, 'grade_if_withdrawn')
    END AS grade
) AS likely;
