-- name: prepare
-- Compiling a plan costs more than it saves on queries that run once.
SET jit = off;
SET work_mem = '64MB';
SET temp_buffers = '128MB';
SET DateStyle = ISO;
SET TimeZone = 'UTC';
SET client_min_messages = warning;
-- A worker whose machine vanishes would otherwise keep its locks for two hours.
SET tcp_keepalives_idle = 60;
SET tcp_keepalives_interval = 10;

-- name: begin
BEGIN

-- name: begin_snapshot
BEGIN ISOLATION LEVEL REPEATABLE READ

-- name: commit
COMMIT

-- name: rollback
ROLLBACK

-- name: lock
SELECT pg_advisory_lock(hashtextextended('studpred ' || %(name)s, 0))

-- name: unlock
SELECT pg_advisory_unlock(hashtextextended('studpred ' || %(name)s, 0))
