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

-- name: dataset
-- Coverage goes too, so that the deleted days read as unknown and not as silent.
INSERT INTO core.expiries AS held VALUES (%(dataset)s, %(first_date)s)
ON CONFLICT (dataset) DO UPDATE SET first_date = greatest(held.first_date, excluded.first_date);
DELETE FROM core.coverage WHERE dataset = %(dataset)s AND covered_date < %(first_date)s;
DELETE FROM {core} AS fact USING (SELECT %(first_date)s AS first_kept_date) AS setting WHERE {is_past}

-- name: quarantine
-- The rows that imports replaced are kept as long, and those imports can then no longer be undone.
WITH expired AS (
    DELETE FROM quarantine.rows WHERE as_of < %(first_date)s RETURNING 1
), runs AS (
    DELETE FROM core.journal_runs
    WHERE first_load_id IN (SELECT load_id FROM core.loads WHERE started_at < %(first_date)s)
    RETURNING run_id
), replaced AS (
    DELETE FROM core.journal WHERE run_id IN (TABLE runs)
)
SELECT count(*) FROM expired

-- name: predictions
WITH runs AS (
    DELETE FROM model.score_runs WHERE as_of < %(first_date)s RETURNING run_id
), scores AS (
    DELETE FROM model.scores WHERE run_id IN (SELECT run_id FROM runs) RETURNING 1
), risks AS (
    DELETE FROM publishing.risks WHERE as_of < %(first_date)s RETURNING 1
), outcomes AS (
    DELETE FROM reporting.past_outcomes WHERE term_start_date < %(first_date)s
), drift AS (
    DELETE FROM model.drift WHERE as_of < %(first_date)s
)
SELECT (SELECT count(*) FROM scores) + (SELECT count(*) FROM risks)
