-- Every trained model, why it serves or does not, and what it predicted.

CREATE SCHEMA model;

CREATE TABLE model.versions (
    version_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    family text NOT NULL,
    method text NOT NULL,  -- in words, for readers
    is_baseline boolean NOT NULL,
    as_of date NOT NULL,  -- the data cut-off
    trained_at timestamptz NOT NULL DEFAULT now(),
    trained_terms text[] NOT NULL DEFAULT '{}',
    settings jsonb NOT NULL DEFAULT '{}',  -- the seed is among them
    libraries jsonb NOT NULL DEFAULT '{}',
    input_versions jsonb NOT NULL DEFAULT '{}',  -- the family versions that feed an early warning
    -- {"held_out": text, "rows": n, "loss_name": text, "model": {measure: value}, "baseline": {...}}
    backtest jsonb NOT NULL DEFAULT '{}',
    card_html text,
    payload bytea NOT NULL,  -- safetensors, never pickle
    payload_sha256 text NOT NULL
);

-- The latest promotion that was not rolled back serves. Latest goes by `effective_date` first, so that
-- retraining for a past date does not displace a model that has seen more.
CREATE TABLE model.promotions (
    promotion_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    version_id integer NOT NULL REFERENCES model.versions,
    reason text NOT NULL,
    effective_date date NOT NULL DEFAULT '-infinity',
    promoted_at timestamptz NOT NULL DEFAULT now(),
    rolled_back_at timestamptz
);

CREATE VIEW model.serving AS
SELECT DISTINCT ON (family)
    family, version_id, method, is_baseline, as_of, backtest, reason, promoted_at
FROM model.promotions JOIN model.versions USING (version_id)
WHERE rolled_back_at IS NULL
ORDER BY family, effective_date DESC, promotion_id DESC;

-- Each try at training, whatever came of it, against the results that it saw. One that was killed stays `started`.
CREATE TABLE model.attempts (
    attempt_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    family text NOT NULL,
    as_of date NOT NULL,
    results_seen text[] NOT NULL,
    status text NOT NULL CHECK (status IN ('started', 'promoted', 'kept', 'skipped', 'failed')),
    reason text NOT NULL,
    attempted_at timestamptz NOT NULL DEFAULT now()
);

-- One family's predictions for one night, waiting to be published or kept to be graded.
CREATE TABLE model.score_runs (
    run_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    family text NOT NULL,
    as_of date NOT NULL,
    version_id integer NOT NULL REFERENCES model.versions,
    is_published boolean NOT NULL DEFAULT false,
    UNIQUE (family, as_of)
);

CREATE TABLE model.scores (
    run_id integer NOT NULL,
    term_code text,
    course_code text,
    student_id text,
    outputs jsonb NOT NULL
);
CREATE INDEX ON model.scores (run_id);

CREATE TABLE model.drift (
    as_of date NOT NULL,
    family text NOT NULL,
    quantity text NOT NULL,  -- an input, or the score
    stability_index double precision NOT NULL,
    is_drifting boolean NOT NULL,
    PRIMARY KEY (as_of, family, quantity)
);

-- How published predictions proved, once results were in.
CREATE TABLE model.performance (
    family text NOT NULL,
    version_id integer NOT NULL REFERENCES model.versions,
    term_code text NOT NULL,
    student_group text NOT NULL CHECK (student_group IN ('all', 'contacted', 'not contacted')),
    as_of date NOT NULL,  -- when they were graded
    student_count integer NOT NULL,
    measure text NOT NULL,
    value double precision NOT NULL,
    PRIMARY KEY (family, version_id, term_code, student_group, measure)
);
