-- name: first_kept_date
-- When the latest finished terms began, or any running term if earlier. NULL until there are that many.
-- As in training, a term is finished once its results are in.
WITH kept AS (
    SELECT start_date FROM core.terms
    WHERE end_date <= %(as_of)s AND term_code IN (SELECT term_code FROM core.outcomes(%(as_of)s))
    ORDER BY end_date DESC
    LIMIT %(term_count)s
)
SELECT least(min(start_date), (SELECT min(start_date) FROM core.terms WHERE end_date >= %(as_of)s))
FROM kept
HAVING count(*) = %(term_count)s

-- name: events
-- Coverage goes too, so that the deleted days read as unknown and not as silent.
WITH activity AS (
    DELETE FROM core.daily_activity
    WHERE term_code IN (SELECT term_code FROM core.terms WHERE end_date < %(first_date)s)
        AND event_date < %(first_date)s
    RETURNING 1
), swipes AS (
    DELETE FROM core.hourly_swipes WHERE event_date < %(first_date)s RETURNING 1
), loans AS (
    DELETE FROM core.daily_loans WHERE event_date < %(first_date)s RETURNING 1
), coverage AS (
    DELETE FROM core.coverage WHERE covered_date < %(first_date)s
)
SELECT (SELECT count(*) FROM activity) + (SELECT count(*) FROM swipes) + (SELECT count(*) FROM loans)

-- name: quarantine
WITH expired AS (DELETE FROM quarantine.rows WHERE as_of < %(first_date)s RETURNING 1)
SELECT count(*) FROM expired

-- name: predictions
WITH runs AS (
    DELETE FROM model.score_runs WHERE as_of < %(first_date)s RETURNING run_id
), scores AS (
    DELETE FROM model.scores WHERE run_id IN (SELECT run_id FROM runs) RETURNING 1
), risks AS (
    DELETE FROM publishing.risks WHERE as_of < %(first_date)s RETURNING 1
), drift AS (
    DELETE FROM model.drift WHERE as_of < %(first_date)s
)
SELECT (SELECT count(*) FROM scores) + (SELECT count(*) FROM risks)
