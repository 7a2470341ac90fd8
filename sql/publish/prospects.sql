-- What studpred/pipeline/prospects.py reads and writes.

-- name: correlations
SELECT backtest -> 'dependence' FROM model.versions WHERE version_id = %(version_id)s

-- name: courses
-- Every enrolment of the academic years in hand: those of the running courses, and that of the latest term to
-- have begun. A running course has tonight's risk. One that awaits its results keeps its last.
WITH term AS (
    SELECT term_code, start_date,
        extract(year FROM start_date - (%(first_month)s - 1) * interval '1 month')::int AS academic_year
    FROM core.terms
), latest AS (
    SELECT max(academic_year) AS latest_year FROM term WHERE start_date <= %(as_of)s
), offering AS MATERIALIZED (
    SELECT term_code, course_code, offerings.start_date, end_date, credits, pass_mark, academic_year,
        term.start_date AS term_start_date,
        offerings.start_date <= %(as_of)s AND academic_year >= latest_year AS has_begun_this_year
    FROM core.offerings JOIN term USING (term_code), latest
    WHERE academic_year = latest_year
        OR academic_year IN (SELECT academic_year FROM term WHERE term_code IN (SELECT DISTINCT term_code FROM cohort))
), result AS (
    SELECT term_code, course_code, student_id,
        min(outcome) FILTER (WHERE attempt = 1) AS first_outcome, bool_or(outcome = 'passed') AS is_earned
    FROM core.results_as_of(%(as_of)s)
    WHERE term_code = ANY (ARRAY(SELECT DISTINCT term_code FROM offering))
    GROUP BY 1, 2, 3
), taken AS MATERIALIZED (
    SELECT offering.*, student_id, is_earned, left_date,
        core.decide_outcome(first_outcome, withdrawn_date, left_date, left_reason, end_date, %(as_of)s) AS outcome
    FROM offering
    JOIN core.enrolments_as_of(%(as_of)s) AS enrolment USING (term_code, course_code)
    LEFT JOIN core.students USING (student_id)
    LEFT JOIN result USING (term_code, course_code, student_id)
    WHERE enrolment.term_code = ANY (ARRAY(SELECT DISTINCT term_code FROM offering))
        AND (enrolled_date <= %(as_of)s) IS NOT FALSE AND student_id NOT IN (SELECT student_id FROM core.opt_outs)
), awaited AS MATERIALIZED (
    SELECT term_code, course_code, (SELECT max(as_of) FROM publishing.risks WHERE as_of <= end_date) AS as_of
    FROM (SELECT DISTINCT term_code, course_code, end_date FROM taken WHERE outcome = 'pending' AND end_date < %(as_of)s) AS ended
), last_risk AS (
    SELECT term_code, course_code, student_id, risk
    FROM publishing.risks JOIN awaited USING (term_code, course_code, as_of)
    WHERE risks.as_of = ANY (ARRAY(SELECT DISTINCT as_of FROM awaited))
), tonight AS (
    SELECT term_code, course_code, student_id, course_risk.as_of, risk, withdrawal_risk, true AS is_running
    FROM cohort LEFT JOIN reporting.course_risk USING (term_code, course_code, student_id)
)
SELECT
    term_code, course_code, student_id, academic_year, term_start_date,
    is_running IS TRUE AS is_running,
    is_running IS TRUE OR has_begun_this_year AS is_current,
    -- Where no course has credits, each counts as one.
    coalesce(credits, (SELECT mode() WITHIN GROUP (ORDER BY credits) FROM offering WHERE credits > 0), 1) AS credits,
    coalesce(pass_mark, %(pass_mark)s) AS pass_mark,
    -- The totals follow a published risk, even in the days between an early result and the course's end.
    CASE WHEN tonight.risk IS NULL THEN outcome ELSE 'pending' END AS outcome,
    is_earned IS TRUE AS is_earned,
    coalesce(tonight.risk, CASE WHEN outcome = 'pending' THEN last_risk.risk END) AS risk,
    publishing.find_withdrawal_risk(
        coalesce(tonight.risk, CASE WHEN outcome = 'pending' THEN last_risk.risk END),
        withdrawal_risk, (SELECT share FROM publishing.withdrawal_share),
        coalesce(end_date - tonight.as_of, 0), end_date - start_date
    ) AS withdrawal_risk
FROM taken
LEFT JOIN tonight USING (term_code, course_code, student_id)
LEFT JOIN last_risk USING (term_code, course_code, student_id)
WHERE outcome <> 'leave' AND (left_date <= %(as_of)s) IS NOT TRUE
ORDER BY student_id, term_code, course_code

-- name: outlook
SELECT term_code, student_id, average, average_low, average_high FROM reporting.term_outlook

-- name: open_outlook
CREATE TEMPORARY TABLE aligned AS SELECT * FROM reporting.term_outlook WITH NO DATA

-- name: align_outlook
UPDATE reporting.term_outlook AS outlook
SET average = aligned.average, average_low = aligned.average_low, average_high = aligned.average_high,
    failed_courses = aligned.failed_courses, failed_courses_low = aligned.failed_courses_low,
    failed_courses_high = aligned.failed_courses_high, failed_courses_range_chance = aligned.failed_courses_range_chance,
    withdrawn_courses = aligned.withdrawn_courses, probation_risk = aligned.probation_risk
FROM aligned
WHERE (outlook.term_code, outlook.student_id) = (aligned.term_code, aligned.student_id);
DROP TABLE aligned

-- name: people
-- Between terms, or outside the summer school, a student need not be among `studying`.
SELECT term_code, student_id, students.full_name, coalesce(studying.programme, profile.programme) AS programme,
    adviser.adviser_id, adviser.adviser_name
FROM unnest(%(term_codes)s::text[], %(student_ids)s::text[]) AS listed (term_code, student_id)
LEFT JOIN core.students USING (student_id)
LEFT JOIN publishing.first_advisers AS adviser USING (student_id)
LEFT JOIN studying USING (student_id)
LEFT JOIN core.profiles_as_of(%(as_of)s) AS profile USING (term_code, student_id)

-- name: is_overtaken
SELECT EXISTS (SELECT FROM reporting.progression WHERE as_of > %(as_of)s)

-- name: clear_progression
DELETE FROM reporting.progression

-- name: clear_resit_places
DELETE FROM publishing.resit_places
