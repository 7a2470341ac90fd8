-- name: published
SELECT
    term_code, course_code, student_id, version_id, outputs::text,
    EXISTS (
        SELECT FROM reporting.contacts AS contact
        WHERE contact.student_id = scores.student_id AND contact.contact_date BETWEEN term.start_date AND term.end_date
            AND contact.contact_kind <> 'tried'
    ) AS is_contacted
FROM model.scores JOIN model.score_runs USING (run_id) JOIN core.terms AS term USING (term_code)
WHERE family = %(family)s AND term_code = %(term_code)s AND is_published AND as_of <= %(as_of)s

-- name: clear
DELETE FROM model.performance WHERE family = %(family)s AND term_code = %(term_code)s

-- name: recent_terms
-- A year-long course ends long after the term that it is filed under.
SELECT term_code, greatest(end_date, (SELECT max(end_date) FROM core.offerings WHERE term_code = terms.term_code)) AS last_date
FROM core.terms
WHERE end_date <= %(as_of)s
    AND NOT EXISTS (SELECT FROM model.performance WHERE term_code = terms.term_code AND as_of > %(as_of)s)
    -- Whether a student came back is known only the best part of a year later.
    AND end_date >= least(%(as_of)s::date - 450, (
        SELECT min(end_date) FROM (SELECT end_date FROM core.terms WHERE end_date <= %(as_of)s ORDER BY 1 DESC LIMIT 3) AS latest
    ))
ORDER BY end_date DESC
