-- One row for each current student, whether or not there is a model to give them a risk.

DELETE FROM reporting.retention_risk;
INSERT INTO reporting.retention_risk (
    student_id, full_name, programme, year_of_study, adviser_id, adviser_name, term_code, as_of, risk, reasons, note,
    status, last_seen_date, unseen_days, resit_count,
    term_credits, expected_credits, expected_credits_low, expected_credits_high,
    year_credits, expected_year_credits, expected_year_credits_low, expected_year_credits_high, progression_risk,
    model_version, is_baseline
)
WITH current AS MATERIALIZED (
    SELECT * FROM core.current_students(%(as_of)s)
), taken AS MATERIALIZED (
    SELECT term_code, course_code, student_id, start_date, end_date,
        bool_or(withdrawn_date <= %(as_of)s OR attempt = 1 AND outcome IN ('withdrawn', 'leave')) IS TRUE AS has_stopped,
        (bool_or(outcome = 'failed') AND NOT bool_or(attempt > 1 AND outcome <> 'pending')) IS TRUE AS is_failed,
        bool_or(attempt > 1 AND outcome <> 'pending') IS TRUE AS is_resat
    FROM core.enrolments_as_of(%(as_of)s)
    JOIN core.offerings USING (term_code, course_code)
    LEFT JOIN (
        SELECT * FROM core.results_as_of(%(as_of)s) WHERE term_code = ANY (core.list_open_terms(%(as_of)s))
    ) AS result USING (term_code, course_code, student_id)
    WHERE term_code = ANY (core.list_open_terms(%(as_of)s)) AND (enrolled_date <= %(as_of)s) IS NOT FALSE
    GROUP BY term_code, course_code, student_id, start_date, end_date
), resits AS (
    SELECT student_id, count(*) AS resit_count
    FROM (
        SELECT student_id, is_failed,
            bool_or(is_resat) OVER (PARTITION BY term_code, course_code) AS are_resits_over,
            start_date < max(start_date) OVER (PARTITION BY student_id, course_code) AS is_retaken
        FROM taken
    ) AS course
    WHERE is_failed AND NOT are_resits_over AND NOT is_retaken
        AND EXISTS (SELECT FROM core.results_as_of(%(as_of)s) WHERE attempt > 1)
    GROUP BY student_id
), waiting AS (
    -- A student is between terms until most of that term's students have begun another.
    SELECT student_id, term_code, NOT has_stopped AND moved_on_share <= 0.5 AS is_between_terms
    FROM (
        SELECT student_id, taken.term_code, bool_and(has_stopped) AS has_stopped,
            avg((taken.term_code <> current.term_code)::int) OVER (PARTITION BY taken.term_code) AS moved_on_share
        FROM taken JOIN current USING (student_id)
        GROUP BY student_id, taken.term_code, current.term_code
    ) AS term
), score AS (
    SELECT student_id, term_code, outputs FROM model.scores WHERE run_id = %(run_id)s
)
SELECT
    student_id, studying.full_name, studying.programme, profile.year_of_study, studying.adviser_id, studying.adviser_name,
    term_code, CASE WHEN outputs IS NULL THEN %(as_of)s::date ELSE %(run_date)s::date END,
    model.output(outputs, 'risk')::double precision,
    model.output_lines(outputs, 'reasons'),
    CASE
        WHEN outputs IS NOT NULL THEN model.output(outputs, 'note')
        WHEN %(run_id)s::int IS NULL THEN 'Not scored: there is no model yet. It needs a term that ended 300 days ago or more.'
        ELSE 'Not among the students who were scored on ' || %(run_date)s::date || '.'
    END,
    CASE
        -- Only someone who is expected in a running course can be missing from it.
        WHEN enrolled.student_id IS NOT NULL AND unseen_days >= %(gone_after_days)s THEN 'gone already'
        WHEN enrolled.student_id IS NOT NULL THEN 'studying'
        WHEN resit_count > 0 THEN 'facing resits'
        WHEN is_between_terms THEN 'between terms'
        ELSE 'not enrolled'
    END,
    last_seen_date, coalesce(unseen_days, 0), coalesce(resit_count, 0),
    progression.term_credits, expected_credits, expected_credits_low, expected_credits_high,
    year_credits, expected_year_credits, expected_year_credits_low, expected_year_credits_high, progression_risk,
    CASE WHEN outputs IS NOT NULL THEN %(version_id)s::int END,
    CASE WHEN outputs IS NOT NULL THEN %(is_baseline)s::boolean END
FROM current
JOIN studying USING (student_id)
LEFT JOIN score USING (student_id, term_code)
LEFT JOIN waiting USING (student_id, term_code)
LEFT JOIN resits USING (student_id)
LEFT JOIN (SELECT DISTINCT student_id FROM cohort) AS enrolled USING (student_id)
LEFT JOIN core.sightings(core.list_open_terms(%(as_of)s), %(as_of)s, %(holidays)s::date[]) AS seen USING (student_id)
LEFT JOIN core.profiles_as_of(%(as_of)s) AS profile USING (student_id, term_code)
LEFT JOIN reporting.progression USING (student_id, term_code);

-- So that a night from the past never replaces this one, even where no model has scored.
UPDATE publishing.families SET published_date = %(as_of)s WHERE family = 'retention';
