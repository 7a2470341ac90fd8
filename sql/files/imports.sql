-- name: offering
SELECT
    EXISTS (SELECT FROM core.terms WHERE term_code = %(term_code)s) AS has_term,
    EXISTS (
        SELECT FROM core.offerings WHERE (term_code, course_code) = (%(term_code)s, %(course_code)s)
    ) AS has_offering,
    EXISTS (SELECT FROM core.loads WHERE source = %(source)s AND status = 'loaded') AS is_imported,
    (
        SELECT max(known_from) FROM core.marks
        WHERE (term_code, course_code) = (%(term_code)s, %(course_code)s) AND student_id = ANY(%(student_ids)s)
    ) AS newest_mark_date

-- name: enrolments
SELECT student_id, withdrawn_date, source
FROM core.enrolments
WHERE (term_code, course_code) = (%(term_code)s, %(course_code)s) AND known_until = 'infinity'

-- name: students_of_others
SELECT student_id FROM core.students WHERE student_id = ANY(%(student_ids)s) AND source <> %(source)s

-- name: assessments
SELECT assessment_id, title, category, weight, max_score, due_date
FROM core.assessments
WHERE (term_code, course_code) = (%(term_code)s, %(course_code)s) AND known_until = 'infinity'

-- name: has_system
SELECT EXISTS (SELECT FROM core.identities WHERE id_system = %(name)s)

-- name: wordings
SELECT item_code, question FROM core.survey_questions

-- name: finish_survey
DELETE FROM core.survey_answers WHERE response_id = ANY(%(superseded)s::text[]);
INSERT INTO core.survey_questions (item_code, question)
SELECT * FROM unnest(%(item_codes)s::text[], %(questions)s::text[])
ON CONFLICT (item_code) DO UPDATE SET question = excluded.question
