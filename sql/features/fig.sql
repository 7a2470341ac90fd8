-- name: withdrawal_grade
-- What the institution most often calls a withdrawal, for those that have no grade of their own.
SELECT mode() WITHIN GROUP (ORDER BY grade) FROM core.results_as_of(%(as_of)s) WHERE outcome = 'withdrawn'

-- name: create_cases
-- The past students of those offerings in the cohort that had ended by the cut-off, and their assessments.
CREATE TEMPORARY TABLE fig_offerings AS
SELECT (row_number() OVER (ORDER BY end_date, term_code, course_code))::int AS offering_id,
    term_code, course_code, start_date, end_date
FROM core.offerings
WHERE end_date <= %(as_of)s AND (term_code, course_code) IN (SELECT term_code, course_code FROM cohort);
ANALYZE fig_offerings;

CREATE TEMPORARY TABLE fig_items AS
SELECT
    offering_id, assessment_id, title, category, weight, max_score, due_date - start_date AS due_day,
    (row_number() OVER (PARTITION BY offering_id ORDER BY due_date, position, assessment_id) - 1)::int AS item
FROM fig_offerings JOIN core.assessments_as_of(%(as_of)s) USING (term_code, course_code)
WHERE max_score > 0;

CREATE TEMPORARY TABLE fig_cases AS
SELECT
    (row_number() OVER (ORDER BY offering_id, student_id) - 1)::int AS case_id,
    offering_id, term_code, course_code, student_id, start_date,
    least(
        withdrawn_date,
        CASE WHEN outcome = 'withdrawn' AND isfinite(result.known_from) THEN result.known_from END,
        CASE WHEN left_date <= end_date THEN left_date END
    ) - start_date AS left_day
FROM fig_offerings
JOIN core.enrolments_as_of(%(as_of)s) USING (term_code, course_code)
LEFT JOIN core.students USING (student_id)
LEFT JOIN (SELECT * FROM core.results_as_of(%(as_of)s) WHERE attempt = 1) AS result
    USING (term_code, course_code, student_id)
WHERE core.decide_outcome(outcome, withdrawn_date, left_date, left_reason, end_date, %(as_of)s) <> 'leave'
    AND student_id NOT IN (SELECT student_id FROM core.opt_outs);
ANALYZE fig_items, fig_cases;

-- name: cases
SELECT offering_id, term_code, course_code, student_id, left_day::real FROM fig_cases ORDER BY case_id

-- name: case_plan
SELECT offering_id, title, category, weight, due_day FROM fig_items ORDER BY offering_id, item

-- name: case_work
-- A piece of work has one row for its mark and another for its submission.
WITH fact AS (
    SELECT term_code, course_code, student_id, assessment_id,
        CASE WHEN status = 'marked' THEN score END AS score, NULL::date AS submitted_date,
        status <> 'marked' AS is_exempt
    FROM core.marks_as_of(%(as_of)s) WHERE status <> 'unmarked'
    UNION ALL
    SELECT term_code, course_code, student_id, assessment_id, NULL, submitted_date, false
    FROM core.submissions_as_of(%(as_of)s)
)
SELECT case_id, item, (score / max_score)::real AS score, (submitted_date - start_date)::real AS submitted_day, is_exempt
FROM fig_cases JOIN fact USING (term_code, course_code, student_id) JOIN fig_items USING (offering_id, assessment_id)
WHERE fact.term_code = ANY (ARRAY(SELECT DISTINCT term_code FROM fig_offerings))

-- name: drop_cases
DROP TABLE fig_offerings, fig_items, fig_cases

-- name: has_marks
SELECT EXISTS (SELECT FROM core.marks_as_of(%(as_of)s) WHERE status = 'marked')

-- name: last_days
SELECT term_code, course_code, end_date AS as_of FROM core.offerings
