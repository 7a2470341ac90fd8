-- name: terms
-- Those that are running and the last three to end, unless a later date has been measured already.
SELECT term_code, start_date FROM (
    (SELECT * FROM core.terms WHERE end_date < %(as_of)s ORDER BY end_date DESC, term_code LIMIT 3)
    UNION ALL
    SELECT * FROM core.terms WHERE %(as_of)s BETWEEN start_date AND end_date
) AS recent
WHERE NOT EXISTS (
    SELECT FROM reporting.outreach_effect AS measured WHERE measured.term_code = recent.term_code AND as_of > %(as_of)s
)
ORDER BY term_code

-- name: flagged
SELECT student_id, min(as_of) AS first_night
FROM publishing.risks
WHERE term_code = %(term_code)s AND as_of <= %(as_of)s AND band <> 'low'
GROUP BY student_id

-- name: contacts
-- Staff had the list of the night before. That day's own list may already show what the contact changed.
WITH nights AS (
    SELECT as_of FROM publishing.nights
    WHERE EXISTS (SELECT FROM publishing.risks WHERE term_code = %(term_code)s AND risks.as_of = nights.as_of)
), contacted AS (
    SELECT student_id, min(contact_date) AS first_date,
        (%(kinds)s::text[])[max(array_position(%(kinds)s::text[], contact_kind))] AS contact_kind
    FROM reporting.contacts
    WHERE contact_date <= %(as_of)s::date + 1 AND contact_date <@ (
        SELECT daterange(min(start_date), max(end_date), '[]') FROM core.offerings WHERE term_code = %(term_code)s
    )
    GROUP BY student_id
)
SELECT student_id, first_date, contact_kind,
    coalesce((SELECT max(as_of) FROM nights WHERE as_of < first_date), first_date) AS night
FROM contacted

-- name: flags
-- Each flagged student's riskiest course, on the nights that led to someone's first contact.
WITH results AS MATERIALIZED (
    SELECT course_code, student_id, (outcome = 'passed')::int::double precision AS has_passed,
        least(withdrawn_date, left_date, end_date) AS last_date
    FROM core.outcomes(%(as_of)s)
    JOIN core.enrolments_as_of(%(as_of)s) USING (term_code, course_code, student_id)
    JOIN core.offerings USING (term_code, course_code)
    LEFT JOIN core.students USING (student_id)
    WHERE term_code = %(term_code)s
), riskiest AS (
    SELECT DISTINCT ON (student_id, as_of) student_id, as_of, course_code, risk
    FROM publishing.risks
    WHERE term_code = %(term_code)s AND as_of = ANY (%(nights)s::date[]) AND band <> 'low' AND EXISTS (SELECT FROM results)
    ORDER BY student_id, as_of, risk DESC, course_code
)
SELECT student_id, as_of, risk, has_passed, last_date FROM riskiest JOIN results USING (course_code, student_id)

-- name: clear
DELETE FROM reporting.outreach_effect WHERE term_code = %(term_code)s

-- name: summary
SELECT * FROM reporting.outreach_effect WHERE contact_kind = 'any' ORDER BY term_start_date, term_code
