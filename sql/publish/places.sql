-- Who has a place on the watchlist of `as_of`. It is run again whenever advisers change.

WITH queue AS (
    SELECT student_id, flagged_since,
        row_number() OVER (ORDER BY risk DESC, flagged_course_count DESC, probation_risk DESC NULLS LAST, student_id) AS urgency
    FROM publishing.student_overview
    WHERE status IN ('on the watchlist', 'waiting for a place')
), lists AS (
    -- A student stands in the queue of each of their advisers. Those who have none share one.
    SELECT student_id, urgency, adviser_id, dense_rank() OVER (PARTITION BY adviser_id ORDER BY urgency) AS place
    FROM queue LEFT JOIN publishing.advisers USING (student_id)
), listed AS (
    SELECT student_id, min(place) AS adviser_rank, row_number() OVER (ORDER BY urgency) AS rank
    FROM lists
    WHERE place <= %(adviser_capacity)s OR adviser_id IS NULL AND place <= (
        SELECT %(unassigned_share)s * count(*) FROM publishing.student_overview WHERE adviser_id IS NULL AND course_count > 0
    )
    GROUP BY student_id, urgency
), placed AS (
    SELECT student_id, rank, adviser_rank, CASE WHEN rank IS NOT NULL THEN coalesce(listed_since, %(as_of)s) END AS listed_since
    FROM queue
    LEFT JOIN listed USING (student_id)
    LEFT JOIN (SELECT * FROM publishing.flags WHERE as_of < %(as_of)s) AS carried USING (student_id, flagged_since)
)
UPDATE publishing.student_overview AS student
SET rank = placed.rank, adviser_rank = placed.adviser_rank, listed_since = placed.listed_since,
    status = CASE WHEN placed.rank IS NULL THEN 'waiting for a place' ELSE 'on the watchlist' END
FROM placed
WHERE placed.student_id = student.student_id
    AND (student.rank, student.adviser_rank) IS DISTINCT FROM (placed.rank, placed.adviser_rank);

DELETE FROM publishing.flags WHERE as_of = %(as_of)s;
INSERT INTO publishing.flags (as_of, student_id, band, flagged_since, listed_since)
SELECT %(as_of)s, student_id, band, flagged_since, listed_since
FROM publishing.student_overview
WHERE flagged_since IS NOT NULL;
