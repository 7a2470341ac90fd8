-- name: finished
-- Offerings that have activity, with how many students saw each through. Each course's latest comes first.
SELECT term_code, course_code, end_date AS as_of
FROM (
    SELECT term_code, course_code, count(*) AS student_count
    FROM core.outcomes(%(as_of)s) WHERE outcome <> 'withdrawn'
    GROUP BY 1, 2
    HAVING count(*) >= %(min_students)s
        AND least(count(*) FILTER (WHERE outcome = 'passed'), count(*) FILTER (WHERE outcome = 'failed')) >= %(min_each)s
) AS finished
JOIN core.offerings USING (term_code, course_code)
WHERE EXISTS (
    SELECT FROM core.daily_activity AS activity
    WHERE (activity.term_code, activity.course_code) = (finished.term_code, finished.course_code)
)
ORDER BY row_number() OVER (PARTITION BY course_code ORDER BY end_date DESC, term_code), student_count DESC, 1, 2

-- name: views
-- `place` orders an offering's activities. One that nobody opened has no rows.
SELECT row_id, coalesce(activity_type, 'deleted') || ' views' AS type,
    (dense_rank() OVER (ORDER BY position, activity_id))::int AS place, value
FROM (
    SELECT row_id, term_code, course_code, activity_id, sum(event_count)::real AS value
    FROM cohort JOIN core.daily_activity USING (term_code, course_code, student_id)
    WHERE event_date <= as_of
    GROUP BY 1, 2, 3, 4
) AS opened
LEFT JOIN core.activities USING (term_code, course_code, activity_id)

-- name: marks
-- Out of 10, as in the paper, which reads assignments and not the examination.
SELECT row_id, 'mark' AS type,
    (dense_rank() OVER (ORDER BY due_date, position, assessment_id))::int AS place,
    (10 * score / max_score)::real AS value
FROM cohort
JOIN core.marks_as_of(as_of) AS mark USING (term_code, course_code, student_id)
JOIN core.assessments_as_of(as_of) AS assessment USING (term_code, course_code, assessment_id)
WHERE status = 'marked' AND max_score > 0 AND concat_ws(' ', title, category) !~* '\mexam(s|ination)?\M'

-- name: people
SELECT
    coalesce(lower(gender) IN ('f', 'female', 'woman'), false) AS is_female,
    (
        SELECT count(*) FROM core.submissions_as_of(as_of) AS work
        WHERE (work.term_code, work.course_code, work.student_id) = (cohort.term_code, cohort.course_code, cohort.student_id)
            AND submitted_date <= as_of
    ) AS submission_count
FROM cohort LEFT JOIN core.demographics USING (student_id)
ORDER BY row_id
