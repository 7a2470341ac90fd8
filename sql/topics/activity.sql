-- One pass over each class's events, up to the last date that the feed covers, for each student and type of
-- activity. Bit n of `day_bits` is set if they were active n days before that date, which spares a second
-- grouping by day.
WITH night AS MATERIALIZED (
    SELECT *, core.find_last_covered('activity', as_of) AS last_date
    FROM (SELECT DISTINCT term_code, course_code, as_of FROM cohort) AS class
), totals AS MATERIALIZED (
    SELECT term_code, course_code, as_of, student.*
    FROM night, LATERAL (
        WITH item AS MATERIALIZED (
            SELECT
                student_id, activity_id,
                sum(event_count)::int AS events,
                sum(event_count) FILTER (WHERE event_date > last_date - 28)::int AS month_events,
                sum(event_count) FILTER (WHERE event_date > last_date - 56)::int AS two_month_events,
                sum(event_count) FILTER (WHERE event_date > last_date - 7)::int AS week_events,
                bit_or(1::bigint << (last_date - event_date)) FILTER (WHERE event_date > last_date - 63) AS day_bits
            FROM core.daily_activity
            WHERE (term_code, course_code) = (night.term_code, night.course_code) AND event_date <= last_date
            GROUP BY student_id, activity_id
        ), opened AS MATERIALIZED (
            -- An activity is fresh when those who opened it did so this month rather than before.
            SELECT *, (
                SELECT activity_type FROM core.activities
                WHERE (term_code, course_code, activity_id) = (night.term_code, night.course_code, used.activity_id)
            )
            FROM (
                SELECT
                    activity_id,
                    count(month_events)::float8
                        / greatest(count(month_events) + count(nullif(events, month_events)), 1) AS freshness
                FROM item GROUP BY activity_id
            ) AS used
        )
        SELECT
            student_id, activity_type,
            sum(events) AS events,
            coalesce(sum(month_events), 0) AS month_events,
            coalesce(sum(two_month_events), 0) - coalesce(sum(month_events), 0) AS previous_month_events,
            coalesce(sum(week_events), 0) AS week_events,
            count(*) AS items,
            count(month_events) AS month_items,
            coalesce(sum(freshness) FILTER (WHERE month_events IS NOT NULL), 0) AS freshness,
            coalesce(bit_or(day_bits), 0) AS day_bits
        FROM item JOIN opened USING (activity_id)
        GROUP BY student_id, activity_type
    ) AS student
    WHERE last_date IS NOT NULL
)
SELECT
    row_id, activity_type, events, month_events, previous_month_events, week_events, items, month_items,
    freshness, day_bits
FROM cohort JOIN totals USING (term_code, course_code, as_of, student_id)
