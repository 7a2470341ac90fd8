SELECT
    response_id, question.code AS item_code, value AS rating, submitted_at::date AS submitted_date,
    respondent AS student_id, term AS term_code, course AS course_code
FROM answer
JOIN response ON response.id = answer.response_id
JOIN question ON question.id = answer.question_id
