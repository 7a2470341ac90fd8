-- Rows on their way in, rows turned away, and the record of each load.

CREATE SCHEMA staging;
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

CREATE TABLE quarantine.rows (
    quarantine_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text NOT NULL,
    dataset text NOT NULL,
    as_of date NOT NULL,
    reason text NOT NULL,
    student_id text,  -- as the source gave it, so that erasure can find the row
    row_values jsonb NOT NULL
);
