-- With no terms given, each query covers them all.

-- name: profiles
-- As first recorded for each term, since records may rewrite a profile once a student has withdrawn.
SELECT DISTINCT ON (start_date, term_code, student_id)
    term_code, student_id, programme, year_of_study::text, study_mode, prior_education
FROM core.profiles JOIN core.terms USING (term_code)
WHERE (term_code = ANY (%(term_codes)s::text[])) IS NOT FALSE
ORDER BY start_date, term_code, student_id, known_from

-- name: signal_holders
SELECT DISTINCT student_id
FROM core.signals_as_of(current_date + 1)
WHERE name = %(name)s AND coalesce(value >= %(at_least)s::double precision, value <> 0) AND EXISTS (
    SELECT FROM core.terms
    WHERE (term_code = ANY (%(term_codes)s::text[])) IS NOT FALSE
        AND valid_from <= end_date AND (valid_until < start_date) IS NOT TRUE
)

-- name: students
SELECT student_id FROM core.students

-- name: first_years
-- Where no year of study is given: those whose first term on record began within the last academic year. In the
-- warehouse's own first year that would be everybody, so it is then unknown.
WITH taken AS (
    SELECT DISTINCT term_code, student_id, start_date FROM core.enrolments JOIN core.terms USING (term_code)
), dated AS (
    SELECT *, min(start_date) OVER (PARTITION BY student_id) AS first_date, min(start_date) OVER () AS history_date FROM taken
), stated AS (
    SELECT term_code, student_id, min(year_of_study) AS year_of_study FROM core.profiles
    WHERE term_code = ANY (%(term_codes)s::text[]) GROUP BY term_code, student_id
)
SELECT term_code, student_id,
    coalesce(year_of_study <= 1, CASE WHEN first_date < start_date - 300 THEN false WHEN first_date > history_date THEN true END
    )::int::double precision AS is_first_year
FROM dated LEFT JOIN stated USING (term_code, student_id)
WHERE term_code = ANY (%(term_codes)s::text[])

-- name: caseloads
-- In the last of the terms, since records often take a leaver's adviser away.
SELECT adviser_id, count(*) AS student_count
FROM (
    SELECT DISTINCT student_id FROM core.enrolments
    WHERE term_code = (
        SELECT term_code FROM core.terms WHERE term_code = ANY (%(term_codes)s::text[]) ORDER BY start_date DESC, term_code LIMIT 1
    )
) AS enrolled
LEFT JOIN publishing.first_advisers USING (student_id)
GROUP BY adviser_id

-- name: last_common_day
-- The latest day of teaching that every one of the terms has reached.
SELECT min(last_day)
FROM (
    SELECT max(least(end_date, current_date - 1) - start_date) AS last_day FROM core.offerings
    WHERE term_code = ANY (%(term_codes)s::text[]) GROUP BY term_code
) AS term
