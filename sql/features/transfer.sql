-- name: covered_dates
SELECT covered_date FROM core.coverage
WHERE dataset = 'activity' AND covered_date IN (SELECT as_of FROM cohort)

-- name: views
-- Each row's activity by type. Summing to days first means that a log row is not read once for every night.
WITH offering AS (
    SELECT term_code, course_code, min(row_id) AS offering_id, max(as_of) AS last_date FROM cohort GROUP BY 1, 2
), daily AS (
    SELECT offering_id, student_id, coalesce(activity_type, 'deleted') AS activity_type, event_date,
        sum(event_count)::int AS event_count
    FROM offering
    JOIN core.daily_activity USING (term_code, course_code)
    LEFT JOIN core.activities USING (term_code, course_code, activity_id)
    WHERE event_date <= last_date AND term_code = ANY (ARRAY(SELECT DISTINCT term_code FROM offering))
    GROUP BY 1, 2, 3, 4
)
SELECT
    row_id, activity_type,
    sum(event_count)::real AS views,
    coalesce(sum(event_count) FILTER (WHERE event_date > as_of - %(recent_days)s), 0)::real AS recent_views,
    coalesce(sum(event_count) FILTER (WHERE event_date > as_of - 3 * %(recent_days)s), 0)::real AS lately_views,
    count(*)::real AS active_days,
    min(as_of - event_date)::real AS idle_days
FROM cohort JOIN offering USING (term_code, course_code) JOIN daily USING (offering_id, student_id)
WHERE event_date <= as_of
GROUP BY 1, 2
