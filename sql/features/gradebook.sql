-- name: create_pieces
-- Each class's assessments on each night, in the order that they fall due. Work that nobody has handed in or had
-- marked has no `source`, and says nothing about any one student: it is not due yet, or is done on paper, or its
-- feed has stopped.
CREATE TEMPORARY TABLE piece AS
SELECT
    (row_number() OVER (ORDER BY term_code, course_code, as_of, due_date, position, assessment_id) - 1)::int AS piece_id,
    term_code, course_code, as_of, assessment_id, category, due_date, max_score,
    coalesce(title, 'assessment ' || assessment_id) AS title,
    coalesce(weight / nullif(sum(weight) OVER class, 0), 1.0 / count(*) OVER class) AS share,
    coalesce(
        (SELECT source FROM core.submissions_as_of(as_of)
         WHERE (term_code, course_code, assessment_id) = (listed.term_code, listed.course_code, listed.assessment_id)
            AND submitted_date <= as_of
         LIMIT 1),
        (SELECT source FROM core.marks_as_of(as_of)
         WHERE (term_code, course_code, assessment_id) = (listed.term_code, listed.course_code, listed.assessment_id)
            AND status = 'marked'
         LIMIT 1)
    ) AS source
FROM (SELECT DISTINCT term_code, course_code, as_of FROM cohort) AS night
JOIN core.assessments_as_of(as_of) AS listed USING (term_code, course_code)
WINDOW class AS (PARTITION BY term_code, course_code, as_of);
ANALYZE piece;

-- name: pieces
SELECT piece_id, term_code, course_code, as_of, source, title, share FROM piece ORDER BY piece_id

-- name: drop_pieces
DROP TABLE piece

-- name: work
-- A row for each student and piece of work that is expected of them. Days count from the night in hand.
SELECT
    row_id, piece_id,
    CASE WHEN extension.student_id IS NULL THEN piece.due_date ELSE extension.due_date END - as_of AS due_day,
    extension.student_id IS NOT NULL AS has_extension,
    submitted_date - as_of AS submitted_day,
    greatest(submission.known_from, mark.known_from, as_of - 9999) - as_of AS known_day,
    CASE WHEN status = 'marked' THEN 100 * score / nullif(max_score, 0) END::real AS mark,
    submitted_date IS NOT NULL OR status IS NOT DISTINCT FROM 'marked' AS is_done
FROM cohort
JOIN piece USING (term_code, course_code, as_of)
LEFT JOIN core.submissions_as_of(as_of) AS submission
    ON (submission.term_code, submission.course_code, submission.student_id, submission.assessment_id)
        = (cohort.term_code, cohort.course_code, cohort.student_id, piece.assessment_id)
    AND submitted_date <= as_of AND submission.term_code = ANY (%(term_codes)s)
LEFT JOIN core.marks_as_of(as_of) AS mark
    ON (mark.term_code, mark.course_code, mark.student_id, mark.assessment_id)
        = (cohort.term_code, cohort.course_code, cohort.student_id, piece.assessment_id)
    AND mark.term_code = ANY (%(term_codes)s)
LEFT JOIN core.extensions_as_of(as_of) AS extension
    ON (extension.term_code, extension.course_code, extension.student_id, extension.assessment_id)
        = (cohort.term_code, cohort.course_code, cohort.student_id, piece.assessment_id)
    AND extension.term_code = ANY (%(term_codes)s)
WHERE piece.source IS NOT NULL AND (status IN ('excused', 'not_assigned')) IS NOT TRUE

-- name: lag
-- On the nights when a source of marks or submissions was failing, the days since it did load.
SELECT as_of, (
    SELECT max(night.as_of - loaded_date) FROM (
        SELECT max(load.as_of) FILTER (WHERE status = 'loaded') AS loaded_date, max(load.as_of) AS tried_date
        FROM core.loads AS load
        WHERE dataset IN ('marks', 'submissions') AND NOT is_import AND load.as_of <= night.as_of
        GROUP BY source, dataset
    ) AS feed
    WHERE loaded_date < tried_date AND tried_date > night.as_of - 7
) AS lag_days
FROM (SELECT DISTINCT as_of FROM cohort) AS night
