-- One row for each current student, from tonight's other reporting tables. docs/registry.md gives the rule in words.

DELETE FROM publishing.flags
WHERE as_of IS DISTINCT FROM (SELECT max(as_of) FROM publishing.nights WHERE as_of < %(as_of)s);

DELETE FROM reporting.student_overview;
INSERT INTO reporting.student_overview (
    rank, student_id, full_name, programme, adviser_id, adviser_name, adviser_rank, risk, band, week_change,
    term_code, course_code, course_title, reasons, note, flagged_since, listed_since, is_newly_at_risk,
    last_contact_date, status, course_count, flagged_course_count, likely_grade, expected_average, probation_risk,
    as_of, model_version, is_baseline, is_provisional
)
WITH totals AS (
    SELECT student_id, max(band) AS band, count(*) AS course_count,
        count(*) FILTER (WHERE band <> 'low') AS flagged_course_count
    FROM reporting.course_risk
    GROUP BY student_id
), riskiest AS (
    SELECT DISTINCT ON (student_id) student_id, term_code, course_code, risk
    FROM reporting.course_risk
    ORDER BY student_id, risk DESC NULLS LAST, term_code, course_code
), contact AS (
    -- A list is read the day after its date, so a contact made on that day counts.
    SELECT student_id, max(contact_date) AS last_contact_date
    FROM reporting.contacts
    WHERE contact_date <= %(as_of)s::date + 1
    GROUP BY student_id
), carried AS (
    -- A flag ends with its term, so a student who is at risk again in the next one shows as new.
    SELECT student_id, band, flagged_since, listed_since
    FROM publishing.flags
    WHERE term_code IN (SELECT term_code FROM reporting.course_summary)
), assessed AS (
    SELECT
        student_id, studying.adviser_id, term_code, course_code, course_count, flagged_course_count,
        last_contact_date, flagged_since, listed_since, probation_risk,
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
    LEFT JOIN contact USING (student_id)
    LEFT JOIN carried USING (student_id)
), queued AS (
    SELECT *,
        CASE
            WHEN band IS NULL THEN 'not scored'
            WHEN band = 'low' THEN 'not flagged'
            WHEN last_contact_date > %(as_of)s::date - %(contact_pause_days)s THEN 'recently contacted'
        END AS exclusion,
        row_number() OVER (
            ORDER BY risk DESC, flagged_course_count DESC, probation_risk DESC NULLS LAST, student_id
        ) AS urgency,
        CASE WHEN adviser_id IS NULL
            THEN greatest(%(adviser_capacity)s, %(unassigned_share)s * count(*) FILTER (WHERE adviser_id IS NULL) OVER ())
            ELSE %(adviser_capacity)s
        END AS capacity
    FROM assessed
), listed AS (
    SELECT student_id, adviser_rank, row_number() OVER (ORDER BY urgency) AS rank
    FROM (
        SELECT student_id, urgency, capacity, row_number() OVER (PARTITION BY adviser_id ORDER BY urgency) AS adviser_rank
        FROM queued
        WHERE exclusion IS NULL
    ) AS candidate
    WHERE adviser_rank <= capacity
)
SELECT
    listed.rank, student_id, course.full_name, course.programme, course.adviser_id, course.adviser_name, adviser_rank,
    queued.risk, queued.band, week_change, term_code, course_code, course.course_title, reasons,
    CASE WHEN is_from_outlook THEN 'No course is scored yet, so this is the risk of probation.'
        ELSE coalesce(not_scored_reason, note)
    END,
    CASE WHEN queued.band <> 'low' THEN coalesce(flagged_since, %(as_of)s) END,
    CASE WHEN listed.rank IS NOT NULL THEN coalesce(listed_since, %(as_of)s) END,
    (queued.band <> 'low' AND coalesce(flagged_since, %(as_of)s) > %(as_of)s::date - 7) IS TRUE,
    last_contact_date,
    CASE WHEN listed.rank IS NOT NULL THEN 'on the watchlist' ELSE coalesce(exclusion, 'waiting for a place') END,
    course_count, flagged_course_count, forecast.grade, outlook.average, outlook.probation_risk,
    CASE WHEN is_from_outlook THEN outlook.as_of ELSE course.as_of END,
    CASE WHEN is_from_outlook THEN outlook.model_version ELSE course.model_version END,
    CASE WHEN is_from_outlook THEN outlook.is_baseline ELSE course.is_baseline END,
    CASE WHEN is_from_outlook THEN false ELSE course.is_provisional END
FROM queued
JOIN reporting.course_risk AS course USING (student_id, term_code, course_code)
LEFT JOIN reporting.grade_forecast AS forecast USING (student_id, term_code, course_code)
LEFT JOIN reporting.term_outlook AS outlook USING (student_id, term_code)
LEFT JOIN listed USING (student_id);

INSERT INTO publishing.flags (as_of, student_id, term_code, band, flagged_since, listed_since)
SELECT %(as_of)s, student_id, term_code, band, flagged_since, listed_since
FROM reporting.student_overview
WHERE flagged_since IS NOT NULL;
