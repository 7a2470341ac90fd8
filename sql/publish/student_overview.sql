-- One row for each student in a running course, from tonight's other reporting tables. docs/registry.md gives the rule in words.
-- Everyone who could be listed is left waiting here, and places.sql then gives out the places.

DELETE FROM publishing.flags
WHERE as_of IS DISTINCT FROM (SELECT max(as_of) FROM publishing.nights WHERE as_of < %(as_of)s);

DELETE FROM publishing.student_overview;
INSERT INTO publishing.student_overview (
    student_id, full_name, programme, adviser_id, adviser_name, risk, band, week_change,
    term_code, course_code, course_title, reasons, own_reasons, note, flagged_since, is_newly_at_risk,
    last_contact_date, status, course_count, flagged_course_count, likely_grade, expected_average, probation_risk,
    as_of, model_version, is_baseline, is_provisional, last_seen_date, resit_count, retention_risk
)
WITH totals AS (
    SELECT student_id, max(band) AS band, count(*) AS course_count,
        count(*) FILTER (WHERE band <> 'low') AS flagged_course_count
    FROM publishing.course_risk
    GROUP BY student_id
), riskiest AS (
    SELECT DISTINCT ON (student_id) student_id, term_code, course_code, risk
    FROM publishing.course_risk
    ORDER BY student_id, risk DESC NULLS LAST, term_code, course_code
), running_terms AS (
    -- A module that outlasts the term it is filed under moves on with each term that begins after that one.
    SELECT term_code, greatest(
        least(term.start_date, (SELECT min(start_date) FROM core.offerings WHERE term_code = term.term_code)),
        (SELECT max(start_date) FROM core.terms WHERE start_date > term.end_date AND start_date <= %(as_of)s)
    ) AS fresh_start_date
    FROM core.terms AS term
    WHERE term_code IN (SELECT term_code FROM cohort)
), carried AS (
    -- A flag ends when the student's next term begins, so one who is at risk again shows as new.
    -- It goes by dates alone, since a term can be renamed.
    SELECT student_id, band, flagged_since
    FROM publishing.flags
    JOIN (
        SELECT student_id, max(fresh_start_date) AS fresh_start_date
        FROM cohort LEFT JOIN running_terms USING (term_code)
        GROUP BY student_id
    ) AS own USING (student_id)
    WHERE (flagged_since < fresh_start_date) IS NOT TRUE
), assessed AS (
    SELECT
        student_id, term_code, course_code, course_count, flagged_course_count,
        last_contact_date, flagged_since, probation_risk, is_gone, last_seen_date, resit_count, retention_risk,
        coalesce(riskiest.risk, probation_risk) AS risk,
        riskiest.risk IS NULL AND probation_risk IS NOT NULL AS is_from_outlook,
        coalesce(
            totals.band,
            publishing.choose_band(probation_risk, carried.band, %(medium_risk)s, %(high_risk)s, %(band_margin)s)
        ) AS band
    FROM studying
    JOIN totals USING (student_id)
    JOIN riskiest USING (student_id)
    LEFT JOIN reporting.term_outlook USING (student_id, term_code)
    LEFT JOIN publishing.last_contacts USING (student_id)
    LEFT JOIN carried USING (student_id)
    LEFT JOIN (
        SELECT student_id, status = 'gone already' AS is_gone, last_seen_date, resit_count, risk AS retention_risk
        FROM reporting.retention_risk
    ) AS staying USING (student_id)
), queued AS (
    SELECT *,
        CASE
            WHEN is_gone THEN 'gone already'
            WHEN band IS NULL THEN 'not scored'
            WHEN band = 'low' THEN 'not flagged'
            WHEN last_contact_date > %(as_of)s::date - %(contact_pause_days)s THEN 'recently contacted'
        END AS exclusion
    FROM assessed
)
SELECT
    student_id, course.full_name, course.programme, course.adviser_id, course.adviser_name,
    queued.risk, queued.band, week_change, term_code, course_code, course.course_title, reasons, own_reasons,
    CASE WHEN is_from_outlook THEN 'No course is scored yet, so this is the risk of probation.'
        ELSE coalesce(not_scored_reason, note)
    END,
    CASE WHEN queued.band <> 'low' THEN coalesce(flagged_since, %(as_of)s) END,
    (queued.band <> 'low' AND coalesce(flagged_since, %(as_of)s) > %(as_of)s::date - 7) IS TRUE,
    last_contact_date,
    coalesce(exclusion, 'waiting for a place'),
    course_count, flagged_course_count, forecast.grade, outlook.average, outlook.probation_risk,
    CASE WHEN is_from_outlook THEN outlook.as_of ELSE course.as_of END,
    CASE WHEN is_from_outlook THEN outlook.model_version ELSE course.model_version END,
    CASE WHEN is_from_outlook THEN outlook.is_baseline ELSE course.is_baseline END,
    CASE WHEN is_from_outlook THEN false ELSE course.is_provisional END,
    last_seen_date, resit_count, retention_risk
FROM queued
JOIN publishing.course_risk AS course USING (student_id, term_code, course_code)
LEFT JOIN reporting.grade_forecast AS forecast USING (student_id, term_code, course_code)
LEFT JOIN reporting.term_outlook AS outlook USING (student_id, term_code);
