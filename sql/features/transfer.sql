-- name: covered_dates
SELECT covered_date FROM core.coverage
WHERE dataset = 'activity' AND covered_date IN (SELECT as_of FROM cohort)

-- name: create_enrolments
-- An enrolment has a row for each night, and is known by the first of them.
CREATE TEMPORARY TABLE transfer_enrolments AS
SELECT row_id, term_code, course_code, student_id, as_of,
    min(row_id) OVER enrolment AS enrolment_id, max(as_of) OVER enrolment AS last_date
FROM cohort WINDOW enrolment AS (PARTITION BY term_code, course_code, student_id);
ANALYZE transfer_enrolments;

-- name: drop_enrolments
DROP TABLE transfer_enrolments

-- name: views
-- Each row's activity by type. Summing to days first means that a log row is not read once for every night.
WITH daily AS MATERIALIZED (
    SELECT enrolment_id, coalesce(activity_type, 'deleted') AS activity_type, event_date, sum(event_count)::int AS event_count
    FROM core.daily_activity
    JOIN transfer_enrolments USING (term_code, course_code, student_id)
    LEFT JOIN core.activities USING (term_code, course_code, activity_id)
    WHERE row_id = enrolment_id AND event_date <= last_date
        AND term_code = ANY (ARRAY(SELECT DISTINCT term_code FROM cohort))
    GROUP BY 1, 2, 3
)
SELECT
    row_id, activity_type,
    sum(event_count)::real AS views,
    coalesce(sum(event_count) FILTER (WHERE event_date > as_of - %(recent_days)s), 0)::real AS recent_views,
    coalesce(sum(event_count) FILTER (WHERE event_date > as_of - 3 * %(recent_days)s), 0)::real AS lately_views,
    count(*)::real AS active_days,
    min(as_of - event_date)::real AS idle_days
FROM daily JOIN transfer_enrolments USING (enrolment_id)
WHERE event_date <= as_of
GROUP BY 1, 2
