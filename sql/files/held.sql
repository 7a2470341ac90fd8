-- name: midterm
SELECT coalesce(offering.start_date + (offering.end_date - offering.start_date) / 2,
    term.start_date + (term.end_date - term.start_date) / 2)
FROM (SELECT) AS one
LEFT JOIN core.terms AS term ON term.term_code = %(term)s
LEFT JOIN core.offerings AS offering ON (offering.term_code, offering.course_code) = (%(term)s, %(course)s)

-- name: padded_ids
SELECT ltrim(student_id, '0'), min(student_id) FROM core.students AS padded
WHERE student_id ~ '^0\d+$' AND NOT EXISTS (SELECT FROM core.students WHERE student_id = ltrim(padded.student_id, '0'))
GROUP BY 1
HAVING count(*) = 1

-- name: assessments
SELECT assessment_id, coalesce(title, assessment_id) AS title, category, weight, max_score, due_date, position,
    (
        SELECT coalesce(json_object_agg(student_id, score), json_build_object()) FROM core.marks
        WHERE (term_code, course_code, assessment_id) = (%(term)s, %(course)s, assessment.assessment_id)
            AND known_until = 'infinity' AND status = 'marked'
    ) AS scores,
    starts_with(source, 'gradebook-') AS is_from_gradebook, source = %(source)s AS is_from_this_file
FROM core.assessments AS assessment
WHERE (term_code, course_code) = (%(term)s, %(course)s) AND known_until = 'infinity'

-- name: people
-- What a log may call the offering's students, with the id to load them under.
SELECT name, array_agg(DISTINCT id)
FROM core.enrolments
JOIN core.students USING (student_id)
LEFT JOIN core.identities ON identities.student_id = students.student_id AND id_system = %(id_system)s
CROSS JOIN LATERAL (SELECT CASE WHEN %(id_system)s IS NULL THEN students.student_id ELSE external_id END) AS own (id)
CROSS JOIN unnest(ARRAY[id, CASE WHEN %(id_system)s IS NULL THEN full_name END]) AS name
WHERE (term_code, course_code) = (%(term)s, %(course)s) AND known_until = 'infinity' AND name IS NOT NULL
GROUP BY name

-- name: activity_ids
SELECT activity_id FROM core.activities WHERE (term_code, course_code) = (%(term)s, %(course)s) AND source <> %(source)s

-- name: wordings
SELECT item_code, question FROM core.survey_questions

-- name: responses
SELECT min(submitted_date), array_agg(DISTINCT response_id) FROM core.survey_answers
WHERE starts_with(source, 'survey-') AND source <> %(source)s
    AND (term_code = %(term)s OR %(term)s IS NULL) AND (course_code = %(course)s OR %(course)s IS NULL)
GROUP BY source
HAVING min(submitted_date) = max(submitted_date)
