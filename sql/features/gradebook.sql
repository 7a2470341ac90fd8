-- name: create_pieces
-- Each class's assessments on each night, in the order that they fall due. Work that nobody has handed in or had
-- marked has no `source`, and says nothing about any one student: it is not due yet, or is done on paper, or its
-- feed has stopped.
--
-- A gradebook that was imported once, at the end, has no earlier weeks to replay. Given `undated_as_of`, the marks
-- known by then are taken to have come two weeks after each deadline, or else at even intervals.
CREATE TEMPORARY TABLE piece AS
WITH undated AS (
    SELECT term_code, course_code, start_date, end_date
    FROM (
        SELECT term_code, course_code, min(known_from) AS first_date FROM core.marks
        WHERE %(undated_as_of)s::date IS NOT NULL AND term_code = ANY (%(term_codes)s)
        GROUP BY 1, 2
    ) AS marked
    JOIN core.offerings USING (term_code, course_code)
    WHERE first_date >= end_date - (end_date - start_date) / 10 AND end_date <= %(undated_as_of)s::date
        AND (term_code, course_code) NOT IN (
            SELECT DISTINCT term_code, course_code FROM core.submissions_as_of(%(undated_as_of)s::date)
            WHERE term_code = ANY (%(term_codes)s)
        )
), listed AS (
    SELECT assessment.*, as_of, CASE
        WHEN start_date IS NOT NULL AND as_of >= coalesce(
            due_date + 14, start_date + ((end_date - start_date) * cume_dist() OVER in_order)::int
        ) THEN %(undated_as_of)s::date
        ELSE as_of
    END AS marks_as_of
    FROM (SELECT DISTINCT term_code, course_code, as_of FROM cohort) AS night
    JOIN core.assessments_as_of(as_of) AS assessment USING (term_code, course_code)
    LEFT JOIN undated USING (term_code, course_code)
    WINDOW in_order AS (PARTITION BY term_code, course_code, as_of ORDER BY position, assessment_id)
)
SELECT
    (row_number() OVER (ORDER BY term_code, course_code, as_of, due_date, position, assessment_id) - 1)::int AS piece_id,
    term_code, course_code, as_of, marks_as_of, assessment_id, category, due_date, max_score, weight, missed_when,
    coalesce(title, 'assessment ' || assessment_id) AS title,
    coalesce(weight / nullif(sum(weight) OVER class, 0), 1.0 / count(*) OVER class) AS share,
    coalesce(
        (SELECT source FROM core.submissions_as_of(as_of)
         WHERE (term_code, course_code, assessment_id) = (listed.term_code, listed.course_code, listed.assessment_id)
            AND submitted_date <= as_of
         LIMIT 1),
        (SELECT source FROM core.marks_as_of(marks_as_of)
         WHERE (term_code, course_code, assessment_id) = (listed.term_code, listed.course_code, listed.assessment_id)
            AND status = 'marked'
         LIMIT 1)
    ) AS source
FROM listed
WINDOW class AS (PARTITION BY term_code, course_code, as_of);
ANALYZE piece;

-- name: pieces
SELECT piece_id, term_code, course_code, as_of, source, title, share, category, weight, max_score, missed_when,
    due_date - as_of AS due_day
FROM piece ORDER BY piece_id

-- name: drop_pieces
DROP TABLE piece

-- name: work
-- A row for each student and piece of work that is expected of them. Days count from the night in hand.
SELECT
    row_id, piece_id,
    CASE WHEN extension.student_id IS NULL THEN piece.due_date ELSE extension.due_date END - as_of AS due_day,
    extension.student_id IS NOT NULL AS has_extension,
    submitted_date - as_of AS submitted_day,
    least(greatest(submission.known_from, mark.known_from, as_of - 9999) - as_of, 0) AS known_day,
    CASE WHEN status = 'marked' THEN 100 * score / nullif(max_score, 0) END::real AS mark,
    submitted_date IS NOT NULL OR status IS NOT DISTINCT FROM 'marked' AS is_done
FROM cohort
JOIN piece USING (term_code, course_code, as_of)
LEFT JOIN core.submissions_as_of(as_of) AS submission
    ON (submission.term_code, submission.course_code, submission.student_id, submission.assessment_id)
        = (cohort.term_code, cohort.course_code, cohort.student_id, piece.assessment_id)
    AND submitted_date <= as_of AND submission.term_code = ANY (%(term_codes)s)
LEFT JOIN core.marks_as_of(marks_as_of) AS mark
    ON (mark.term_code, mark.course_code, mark.student_id, mark.assessment_id)
        = (cohort.term_code, cohort.course_code, cohort.student_id, piece.assessment_id)
    AND mark.term_code = ANY (%(term_codes)s)
LEFT JOIN core.extensions_as_of(as_of) AS extension
    ON (extension.term_code, extension.course_code, extension.student_id, extension.assessment_id)
        = (cohort.term_code, cohort.course_code, cohort.student_id, piece.assessment_id)
    AND extension.term_code = ANY (%(term_codes)s)
WHERE piece.source IS NOT NULL AND (status IN ('excused', 'not_assigned')) IS NOT TRUE

-- name: lag
-- On the nights when a source of these datasets was failing, the days since it did load.
SELECT as_of, (
    SELECT max(night.as_of - loaded_date) FROM (
        SELECT max(load.as_of) FILTER (WHERE status = 'loaded') AS loaded_date, max(load.as_of) AS tried_date
        FROM core.loads AS load
        WHERE dataset = ANY (%(datasets)s) AND NOT is_import AND load.as_of <= night.as_of
        GROUP BY source, dataset
    ) AS feed
    WHERE loaded_date < tried_date AND tried_date > night.as_of - 7
) AS lag_days
FROM (SELECT DISTINCT as_of FROM cohort) AS night
