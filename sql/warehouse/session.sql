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

-- name: process
SELECT pg_backend_pid()

-- name: limit_waits
SET lock_timeout = %(milliseconds)s

-- name: describe
SET application_name = %(application)s

-- name: begin
BEGIN

-- name: begin_snapshot
BEGIN ISOLATION LEVEL REPEATABLE READ

-- name: commit
COMMIT

-- name: rollback
ROLLBACK

-- name: lock
SELECT pg_advisory_lock(core.lock_key(%(name)s))

-- name: unlock
SELECT pg_advisory_unlock(core.lock_key(%(name)s))

-- name: lock_database
-- Taken before there is a schema, so it cannot ask for a key. Any fixed number would do.
SELECT pg_advisory_lock(7378413, 1)

-- name: unlock_database
SELECT pg_advisory_unlock(7378413, 1)
