SELECT
    term AS term_code, course AS course_code, student_id, sitting AS attempt, grade, mark AS score,
    published_on AS known_date
FROM result
