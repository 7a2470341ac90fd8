-- How many of each class have withdrawn since the census, and its students times the share of the offering
-- in which they could have. Then its pass mark, if known.
WITH class AS MATERIALIZED (
    SELECT
        term_code, course_code, as_of,
        count(*) FILTER (WHERE withdrawn_date <= as_of) AS class_withdrawals,
        count(*) * greatest(day - %(census_days)s, 0)::real / greatest(length_days, 1) AS class_exposure
    FROM (SELECT DISTINCT term_code, course_code, as_of, day, length_days FROM cohort) AS night
    JOIN core.enrolments_as_of(as_of) USING (term_code, course_code)
    WHERE term_code = ANY (%(term_codes)s) AND (enrolled_date <= as_of) IS NOT FALSE
        AND (withdrawn_date <= least(as_of, as_of - day + %(census_days)s)) IS NOT TRUE
    GROUP BY term_code, course_code, as_of, day, length_days
)
SELECT row_id, class_withdrawals, class_exposure, coalesce(pass_mark, %(pass_mark)s) AS pass_mark
FROM cohort JOIN class USING (term_code, course_code, as_of) JOIN core.offerings USING (term_code, course_code)
