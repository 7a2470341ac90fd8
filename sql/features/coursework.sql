-- name: force_hashing
-- The planner takes a join on several related columns to give a row or two. It then loops over them, or joins
-- on part of the key and filters. Hash joins in the order written are linear, whatever it believes.
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_sort = off;
SET LOCAL join_collapse_limit = 1;

-- name: free_planner
SET LOCAL enable_nestloop = DEFAULT;
SET LOCAL enable_mergejoin = DEFAULT;
SET LOCAL enable_sort = DEFAULT;
SET LOCAL join_collapse_limit = DEFAULT;

-- name: create_plan
-- Each night's assessments, in the order that they fall due. A night is known by its first row.
DROP TABLE IF EXISTS pg_temp.coursework_plan;
CREATE TEMPORARY TABLE coursework_plan AS
SELECT
    night_id, class_size, term_code, course_code, assessment_id, title, category, weight, max_score,
    (row_number() OVER (PARTITION BY night_id ORDER BY due_date, position, assessment_id) - 1)::int AS item,
    due_date - (as_of - day) AS due_day
FROM (
    SELECT term_code, course_code, as_of, day, min(row_id) AS night_id, count(*) AS class_size
    FROM cohort GROUP BY 1, 2, 3, 4
) AS night
JOIN core.assessments USING (term_code, course_code)
WHERE known_from <= as_of AND as_of < known_until AND max_score > 0;
ANALYZE coursework_plan;

-- name: create_assumed
-- A gradebook that was imported once, at the end, has no earlier weeks to replay. For training alone, its marks
-- are taken to have come two weeks after each deadline, or else at even intervals. A NULL date assumes nothing.
DROP TABLE IF EXISTS pg_temp.coursework_assumed;
CREATE TEMPORARY TABLE coursework_assumed AS
WITH undated AS (
    SELECT term_code, course_code, start_date, end_date
    FROM (
        SELECT term_code, course_code, min(known_from) AS first_date FROM core.marks
        WHERE term_code = ANY(%(term_codes)s::text[]) GROUP BY 1, 2
    ) AS marked
    JOIN core.offerings USING (term_code, course_code)
    WHERE first_date >= end_date - (end_date - start_date) / 10 AND end_date <= %(as_of)s::date
        AND (term_code, course_code) NOT IN (
            SELECT DISTINCT term_code, course_code FROM core.submissions WHERE known_from <= %(as_of)s::date
        )
)
SELECT term_code, course_code, assessment_id, coalesce(
    due_date + 14,
    start_date + ((end_date - start_date) * cume_dist() OVER (
        PARTITION BY term_code, course_code ORDER BY position, assessment_id
    ))::int
) AS assumed_date
FROM undated JOIN core.assessments USING (term_code, course_code)
WHERE %(as_of)s::date IS NOT NULL AND known_from <= %(as_of)s::date AND %(as_of)s::date < known_until;
ANALYZE coursework_assumed;

-- name: plan
SELECT night_id, class_size, title, category, weight, due_day FROM coursework_plan ORDER BY night_id, item

-- name: work
-- A piece of work has a row for each thing known about it: a mark, a submission, or more time.
WITH fact AS (
    SELECT term_code, course_code, student_id, assessment_id, known_from, known_until,
        CASE WHEN status = 'marked' THEN score END AS score, status <> 'marked' AS is_exempt
    FROM core.marks WHERE status <> 'unmarked'
    UNION ALL
    SELECT term_code, course_code, student_id, assessment_id, greatest(known_from, submitted_date), known_until,
        NULL, false
    FROM core.submissions
    UNION ALL
    SELECT term_code, course_code, student_id, assessment_id, known_from, least(known_until, due_date), NULL, true
    FROM core.extensions
    UNION ALL
    SELECT term_code, course_code, student_id, assessment_id, assumed_date, 'infinity',
        CASE WHEN status = 'marked' THEN score END, status <> 'marked'
    FROM core.marks JOIN coursework_assumed USING (term_code, course_code, assessment_id)
    WHERE status <> 'unmarked' AND known_from <= %(as_of)s::date AND %(as_of)s::date < known_until
), night AS (
    SELECT term_code, course_code, as_of, min(row_id) AS night_id FROM cohort GROUP BY 1, 2, 3
), known AS MATERIALIZED (
    SELECT row_id, night_id, assessment_id, score, is_exempt
    FROM cohort JOIN night USING (term_code, course_code, as_of) JOIN fact USING (term_code, course_code, student_id)
    WHERE fact.term_code = ANY(%(term_codes)s::text[]) AND known_from <= as_of AND as_of < known_until
)
SELECT row_id, item, (score / max_score)::real AS score, is_exempt
FROM known JOIN coursework_plan USING (night_id, assessment_id)
