-- For each value of each column, in the first version of these terms' profiles: how many students have it, and how
-- many of them are known by now to have withdrawn, or to have left in any way.
WITH withdrawn AS (
    SELECT student_id FROM core.enrolments WHERE withdrawn_date IS NOT NULL
    UNION SELECT student_id FROM core.results WHERE outcome IN ('withdrawn', 'leave')
    UNION SELECT student_id FROM core.students WHERE left_reason <> 'graduated'
), held AS (
    SELECT DISTINCT student_id, name, value
    FROM (
        SELECT DISTINCT ON (student_id, term_code) * FROM core.profiles
        WHERE term_code = ANY (%(term_codes)s)
        ORDER BY student_id, term_code, known_from
    ) AS profile,
    LATERAL (VALUES
        ('programme', programme), ('year_of_study', year_of_study::text), ('study_mode', study_mode),
        ('prior_education', prior_education), ('term_credits', term_credits::text)
    ) AS given (name, value)
)
SELECT
    name, count(*) AS holders, count(withdrawn.student_id) AS withdrawn,
    -- Everyone in an old final year or a closed programme has left, and honestly so.
    count(left_date) FILTER (WHERE name = 'study_mode') AS departed
FROM held LEFT JOIN withdrawn USING (student_id) LEFT JOIN core.students USING (student_id)
GROUP BY name, value
