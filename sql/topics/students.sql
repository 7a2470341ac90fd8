-- name: in_term
-- Everyone who has enrolled in each night's terms, in the cohort or not.
SELECT DISTINCT term_code, as_of, student_id
FROM (SELECT DISTINCT term_code, as_of FROM cohort) AS night
JOIN core.enrolments_as_of(as_of) USING (term_code)
WHERE term_code = ANY (%(term_codes)s) AND (enrolled_date <= as_of) IS NOT FALSE
    AND student_id NOT IN (SELECT student_id FROM core.opt_outs)

-- name: entry_scores
SELECT student_id, entry_score
FROM core.students
WHERE entry_score IS NOT NULL
    AND student_id IN (SELECT student_id FROM core.enrolments WHERE term_code = ANY (%(term_codes)s))

-- name: signals
-- Those that hold on each night, the newest last, and those that ended in the year before it.
SELECT as_of, student_id, name, value, (valid_until < as_of) IS TRUE AS has_ended
FROM (SELECT DISTINCT as_of FROM cohort) AS night
JOIN core.signals_as_of(as_of) ON valid_from <= as_of AND (valid_until < as_of - 365) IS NOT TRUE
WHERE name = ANY (%(names)s)
    AND student_id IN (SELECT student_id FROM core.enrolments WHERE term_code = ANY (%(term_codes)s))
ORDER BY valid_from
