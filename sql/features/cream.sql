-- name: terms
-- The latest finished terms that have responses, perhaps the running ones, and NULL for responses with no term.
WITH surveyed AS (
    SELECT term_code, end_date <= %(as_of)s AS is_finished, end_date
    FROM core.terms
    JOIN (SELECT DISTINCT term_code FROM core.survey_answers WHERE submitted_date <= %(as_of)s) AS answered USING (term_code)
)
SELECT term_code, NULL::text AS course_code, %(as_of)s::date AS as_of
FROM (
    (SELECT term_code FROM surveyed WHERE is_finished ORDER BY end_date DESC, term_code LIMIT %(finished_terms)s)
    UNION ALL
    SELECT term_code FROM surveyed WHERE NOT is_finished AND %(has_running)s
    UNION ALL
    SELECT NULL
) AS chosen
ORDER BY term_code

-- name: responses
-- One row per response, with a column for each of the items asked for.
SELECT response_id, min(student_id) AS student_id, min(term_code) AS term_code, min(course_code) AS course_code,
    max(submitted_date) AS submitted_date, {ratings}
FROM core.survey_answers
WHERE submitted_date <= %(as_of)s AND rating BETWEEN 1 AND %(levels)s
    AND (%(term_codes)s::text[] IS NULL OR array_position(%(term_codes)s::text[], term_code) IS NOT NULL)
    AND NOT EXISTS (SELECT FROM core.opt_outs WHERE opt_outs.student_id = survey_answers.student_id)
GROUP BY response_id
ORDER BY max(submitted_date), response_id

-- name: rating
min(rating) FILTER (WHERE item_code = %(item_code)s)::real AS {column}
