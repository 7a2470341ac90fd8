-- name: start
-- The lock tells a step that is running from one that was killed.
DELETE FROM core.steps WHERE started_at < now() - interval '400 days';
INSERT INTO core.steps (as_of, step, subject) VALUES (%(as_of)s, %(step)s, %(subject)s)
RETURNING step_id, pg_advisory_lock(core.lock_key('step ' || step_id))

-- name: end
UPDATE core.steps SET ended_at = clock_timestamp(), status = %(status)s, message = %(message)s
WHERE step_id = %(step_id)s

-- name: release
SELECT pg_advisory_unlock(core.lock_key('step ' || %(step_id)s))

-- name: last_seconds
-- How long each family's last scoring took. Training follows it closely enough.
SELECT DISTINCT ON (subject) subject, extract(epoch FROM ended_at - started_at)::float8 AS seconds
FROM core.steps WHERE step = 'score' AND status = 'done'
ORDER BY subject, started_at DESC
