-- Rows on their way in, rows turned away, and the record of each load.

CREATE SCHEMA staging;  -- its tables last only as long as the transaction of their load
CREATE SCHEMA quarantine;

-- One row for each dataset in each run of a source. A load that was killed stays `running`.
CREATE TABLE core.loads (
    load_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text NOT NULL,
    dataset text NOT NULL,
    is_import boolean NOT NULL DEFAULT false,  -- from a file, so not expected to recur
    as_of date NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    status text NOT NULL CHECK (status IN ('running', 'loaded', 'held_back', 'failed')),
    rows_read bigint NOT NULL DEFAULT 0,
    rows_merged bigint NOT NULL DEFAULT 0,
    rows_quarantined bigint NOT NULL DEFAULT 0,
    rows_filtered bigint NOT NULL DEFAULT 0,
    -- [{"check": text, "failed_rows": integer}], and the rows dropped by each named rule. No row values.
    checks jsonb NOT NULL DEFAULT '[]',
    filters jsonb NOT NULL DEFAULT '{}',
    message text
);
CREATE INDEX ON core.loads (source, dataset, load_id);

-- Whether a step holds the lock of this name. It tells one that is running from one that was killed.
CREATE FUNCTION core.is_running(step text) RETURNS boolean LANGUAGE sql
RETURN EXISTS (
    SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
        AND (classid::bigint << 32) | objid::bigint = hashtextextended('studpred ' || step, 0)
);

CREATE TABLE quarantine.rows (
    quarantine_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text NOT NULL,
    dataset text NOT NULL,
    as_of date NOT NULL,
    reason text NOT NULL,
    student_id text,  -- as the source gave it, so that erasure can find the row
    id_system text,  -- that of `student_id`, where it is not the source's name
    row_values jsonb NOT NULL,
    is_sample boolean NOT NULL DEFAULT false  -- from a load that was held back, which will read it again
);
CREATE INDEX ON quarantine.rows (source, dataset);

-- Each night reads the events from `overlap_date` on, and those with an id above `overlap_id`.
CREATE TABLE core.event_watermarks (
    source text NOT NULL,
    dataset text NOT NULL,
    as_of date NOT NULL,
    overlap_date date NOT NULL,
    overlap_id bigint,
    highest_id bigint,
    reread_date date,  -- ids or links changed from this day on, so the next load reads these days afresh
    PRIMARY KEY (source, dataset)
);

-- Every event already taken that the next night will read again.
CREATE TABLE core.event_ledger (
    source text NOT NULL,
    dataset text NOT NULL,
    event_id text NOT NULL,
    event_number bigint,  -- the id again, where it is an integer
    event_date date,
    is_undated boolean NOT NULL  -- it had no time, or one in the future
);

-- Events taken for each day, whatever became of them. Retention leaves this record alone.
CREATE TABLE core.event_totals (
    source text NOT NULL,
    dataset text NOT NULL,
    event_date date NOT NULL,
    event_count bigint NOT NULL,
    PRIMARY KEY (source, dataset, event_date)
);

-- Days on which an operator has said that few or no events are the truth.
CREATE TABLE core.quiet_days (
    quiet_date date PRIMARY KEY,
    reason text NOT NULL,
    accepted_at timestamptz NOT NULL DEFAULT now()
);

-- A digest of an offering's rows when they were last merged in full. While it matches, they are not copied.
CREATE TABLE core.fingerprints (
    source text NOT NULL,
    dataset text NOT NULL,
    term_code text NOT NULL,
    course_code text NOT NULL,
    fingerprint text NOT NULL,  -- empty when the rows must be read again
    row_count bigint NOT NULL,
    PRIMARY KEY (source, dataset, term_code, course_code)
);
