-- The key of each named lock, and the journal of steps.

CREATE FUNCTION core.lock_key(name text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended('studpred ' || name, 0);

CREATE OR REPLACE FUNCTION core.is_running(step text) RETURNS boolean LANGUAGE sql
RETURN EXISTS (
    SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
        AND (classid::bigint << 32) | objid::bigint = core.lock_key(step)
);

-- One row each time a step runs, from a DAG or a command. One that was killed stays `running`.
CREATE TABLE core.steps (
    step_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    as_of date NOT NULL,
    step text NOT NULL,
    subject text NOT NULL,  -- its source or family, or empty
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    ended_at timestamptz,
    status text NOT NULL DEFAULT 'running' CHECK (status IN ('running', 'done', 'held_back', 'failed')),
    message text  -- why it was not done. It holds no student's data.
);
CREATE INDEX ON core.steps (started_at);
