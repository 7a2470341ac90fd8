-- name: offering
SELECT
    EXISTS (SELECT FROM core.terms WHERE term_code = %(term_code)s) AS has_term,
    (SELECT array_agg(as_of) FROM core.loads WHERE source = %(source)s AND status = 'loaded') AS import_dates,
    offering.start_date, offering.end_date,
    (
        SELECT max(known_from) FROM core.marks
        WHERE (term_code, course_code) = (%(term_code)s, %(course_code)s) AND student_id = ANY(%(student_ids)s::text[])
    ) AS newest_mark_date
FROM (SELECT) AS one
LEFT JOIN core.offerings AS offering ON (term_code, course_code) = (%(term_code)s, %(course_code)s)

-- name: enrolments
SELECT student_id, withdrawn_date, source
FROM core.enrolments
WHERE (term_code, course_code) = (%(term_code)s, %(course_code)s) AND known_until = 'infinity'

-- name: students_of_others
SELECT student_id FROM core.students WHERE student_id = ANY(%(student_ids)s) AND source <> %(source)s

-- name: finish_gradebook
-- Columns that were never assessments go with their history.
WITH marks AS (
    DELETE FROM core.marks
    WHERE (term_code, course_code) = (%(term_code)s, %(course_code)s) AND assessment_id = ANY(%(superseded)s::text[])
)
DELETE FROM core.assessments
WHERE (term_code, course_code) = (%(term_code)s, %(course_code)s) AND assessment_id = ANY(%(superseded)s::text[])

-- name: first_outcomes
SELECT (term_code, course_code, student_id)::text, outcome FROM core.results
WHERE term_code = ANY(%(terms)s::text[]) AND attempt = 1 AND known_until = 'infinity' AND outcome IN ('passed', 'failed')

-- name: held_without_zeros
SELECT given FROM unnest(%(student_ids)s::text[]) AS given
JOIN core.students ON student_id = ltrim(given, '0')
WHERE given ~ '^0\d+$' AND student_id <> ALL(%(student_ids)s::text[])
    AND NOT EXISTS (SELECT FROM core.students WHERE student_id = given)

-- name: has_system
SELECT EXISTS (SELECT FROM core.identities WHERE id_system = %(name)s)

-- name: finish_survey
DELETE FROM core.survey_answers WHERE response_id = ANY(%(superseded)s::text[]);
INSERT INTO core.survey_questions (item_code, question)
SELECT * FROM unnest(%(item_codes)s::text[], %(questions)s::text[])
ON CONFLICT (item_code) DO UPDATE SET question = excluded.question
