-- The key of each named lock.

CREATE FUNCTION core.lock_key(name text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended('studpred ' || name, 0);

CREATE OR REPLACE FUNCTION core.is_running(step text) RETURNS boolean LANGUAGE sql
RETURN EXISTS (
    SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
        AND (classid::bigint << 32) | objid::bigint = core.lock_key(step)
);
