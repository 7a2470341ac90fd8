-- Each running offering, from tonight's course_risk.

INSERT INTO publishing.class_rolls AS last (term_code, course_code, checksum)
SELECT term_code, course_code, sum(hashtext(student_id))
FROM publishing.course_risk
WHERE risk IS NOT NULL
GROUP BY term_code, course_code
HAVING count(*) >= %(fewest_people)s
ON CONFLICT (term_code, course_code) DO UPDATE SET checksum = excluded.checksum, has_turnover = true
WHERE last.checksum <> excluded.checksum;

DELETE FROM publishing.course_summary;
INSERT INTO publishing.course_summary (
    term_code, course_code, course_title, as_of, student_count, high_count, medium_count,
    average_risk, week_change, model_version, is_baseline, has_turnover,
    expected_failures, expected_failures_low, expected_failures_high, failures_range_chance,
    expected_withdrawals, expected_withdrawals_low, expected_withdrawals_high, withdrawals_range_chance
)
WITH figures AS (
    SELECT term_code, course_code, as_of, count(*) AS student_count,
        count(*) FILTER (WHERE band = 'high') AS high_count,
        count(*) FILTER (WHERE band = 'medium') AS medium_count,
        -- Sums of floats depend on the order of the rows, and a rerun must give the same figures.
        round(avg(risk)::numeric, 6) AS average_risk,
        CASE WHEN count(week_change) >= %(fewest_people)s THEN round(avg(week_change)::numeric, 6) END AS week_change,
        model_version, is_baseline
    FROM reporting.course_risk
    WHERE risk IS NOT NULL
    GROUP BY term_code, course_code, as_of, model_version, is_baseline
    HAVING count(*) >= %(fewest_people)s
)
SELECT term_code, course_code, title, coalesce(as_of, %(as_of)s), student_count, high_count, medium_count,
    average_risk, week_change, model_version, is_baseline, has_turnover IS TRUE,
    expected_failures, expected_failures_low, expected_failures_high, failures_range_chance,
    expected_withdrawals, expected_withdrawals_low, expected_withdrawals_high, withdrawals_range_chance
FROM (SELECT DISTINCT term_code, course_code FROM cohort) AS running
JOIN core.offerings USING (term_code, course_code)
LEFT JOIN publishing.class_rolls USING (term_code, course_code)
LEFT JOIN (figures JOIN publishing.resit_places USING (term_code, course_code)) USING (term_code, course_code);
