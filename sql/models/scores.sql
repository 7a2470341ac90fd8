-- name: open_run
-- Gives no row when the night was published and has been overtaken: what was said then stays on record.
INSERT INTO model.score_runs AS run (family, as_of, version_id) VALUES (%(family)s, %(as_of)s, %(version_id)s)
ON CONFLICT (family, as_of) DO UPDATE SET version_id = excluded.version_id, is_published = false
WHERE NOT run.is_published OR NOT EXISTS (
    SELECT FROM model.score_runs AS later WHERE later.family = run.family AND later.as_of > run.as_of
)
RETURNING run_id

-- name: clear_run
-- Also drops the nights before the last published one, but for one a month, which is kept to be graded.
WITH published AS (
    SELECT as_of FROM model.score_runs WHERE family = %(family)s AND is_published
), dropped AS (
    DELETE FROM model.score_runs
    WHERE family = %(family)s AND run_id <> %(run_id)s AND as_of < (SELECT max(as_of) FROM published)
        AND as_of NOT IN (SELECT min(as_of) FROM published GROUP BY date_trunc('month', as_of))
    RETURNING run_id
)
DELETE FROM model.scores WHERE run_id = ANY (array(SELECT run_id FROM dropped) || %(run_id)s)
