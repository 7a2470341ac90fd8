-- What registry staff and advisers read. Migration 005 says who may read it, and 006 what each column means.
-- `publishing` holds what lies behind the reporting tables. No reader can open that schema.

CREATE SCHEMA reporting;
CREATE SCHEMA publishing;

CREATE TYPE reporting.band AS ENUM ('low', 'medium', 'high');

CREATE TABLE reporting.course_risk (
    student_id text NOT NULL,
    full_name text,
    programme text,
    adviser_id text,
    adviser_name text,
    term_code text NOT NULL,
    course_code text NOT NULL,
    course_title text,
    as_of date NOT NULL,
    risk double precision,
    band reporting.band,
    rank integer,
    week_change double precision,
    reasons text,
    basis text,
    note text,
    not_scored_reason text,
    model_version integer,
    is_baseline boolean,
    transfer_risk double precision,
    transfer_route text,
    transfer_as_of date,
    transfer_model_version integer,
    transfer_is_baseline boolean,
    PRIMARY KEY (student_id, term_code, course_code)
);
CREATE INDEX ON reporting.course_risk (course_code);
CREATE INDEX ON reporting.course_risk (adviser_id);
CREATE INDEX ON reporting.course_risk (programme);

CREATE TABLE reporting.grade_forecast (
    student_id text NOT NULL,
    full_name text,
    programme text,
    adviser_id text,
    adviser_name text,
    term_code text NOT NULL,
    course_code text NOT NULL,
    course_title text,
    as_of date NOT NULL,
    grade text,
    probability double precision,
    distribution jsonb,
    risk double precision,
    explanation text,
    model_version integer NOT NULL,
    is_baseline boolean NOT NULL,
    PRIMARY KEY (student_id, term_code, course_code)
);
CREATE INDEX ON reporting.grade_forecast (course_code);
CREATE INDEX ON reporting.grade_forecast (adviser_id);
CREATE INDEX ON reporting.grade_forecast (programme);

CREATE TABLE reporting.term_outlook (
    student_id text NOT NULL,
    full_name text,
    programme text,
    adviser_id text,
    adviser_name text,
    term_code text NOT NULL,
    as_of date NOT NULL,
    average double precision,
    average_low double precision,
    average_high double precision,
    failed_courses double precision,
    failed_courses_low double precision,
    failed_courses_high double precision,
    loans double precision,
    loans_low double precision,
    loans_high double precision,
    probation_risk double precision,
    model_version integer NOT NULL,
    is_baseline boolean NOT NULL,
    PRIMARY KEY (student_id, term_code)
);
CREATE INDEX ON reporting.term_outlook (adviser_id);
CREATE INDEX ON reporting.term_outlook (programme);

CREATE TABLE reporting.student_overview (
    rank integer,
    student_id text PRIMARY KEY,
    full_name text,
    programme text,
    adviser_id text,
    adviser_name text,
    adviser_rank integer,
    risk double precision,
    band reporting.band,
    week_change double precision,
    term_code text NOT NULL,
    course_code text NOT NULL,
    course_title text,
    reasons text,
    note text,
    flagged_since date,
    listed_since date,
    is_newly_at_risk boolean NOT NULL,
    last_contact_date date,
    status text NOT NULL,
    course_count integer NOT NULL,
    flagged_course_count integer NOT NULL,
    likely_grade text,
    expected_average double precision,
    probation_risk double precision,
    as_of date NOT NULL,
    model_version integer,
    is_baseline boolean
);
CREATE INDEX ON reporting.student_overview (rank) WHERE rank IS NOT NULL;
CREATE INDEX ON reporting.student_overview (adviser_id);
CREATE INDEX ON reporting.student_overview (programme);

CREATE VIEW reporting.student_watchlist WITH (security_invoker) AS
SELECT
    rank, student_id, full_name, programme, adviser_id, adviser_name, adviser_rank, risk, band, week_change,
    term_code, course_code, course_title, reasons, note, flagged_since, listed_since, is_newly_at_risk,
    last_contact_date, course_count, flagged_course_count, likely_grade, expected_average, probation_risk,
    as_of, model_version, is_baseline
FROM reporting.student_overview
WHERE rank IS NOT NULL;

CREATE TABLE reporting.course_summary (
    term_code text NOT NULL,
    course_code text NOT NULL,
    course_title text,
    as_of date NOT NULL,
    student_count integer CHECK (student_count >= 5),
    high_count integer,
    medium_count integer,
    average_risk double precision,
    week_change double precision,
    model_version integer,
    is_baseline boolean,
    PRIMARY KEY (course_code, term_code)
);

CREATE TABLE reporting.learning_outcomes (
    term_code text,
    course_code text,
    course_title text,
    outcome text NOT NULL,
    as_of date NOT NULL,
    respondents integer NOT NULL CHECK (respondents >= 5),
    responses integer NOT NULL,
    predicted double precision,
    observed double precision,
    drivers text,
    model_version integer NOT NULL,
    is_baseline boolean NOT NULL
);
CREATE INDEX ON reporting.learning_outcomes (course_code, term_code);

CREATE TABLE reporting.contacts (
    student_id text NOT NULL,
    contact_date date NOT NULL DEFAULT current_date,
    contact_note text,
    recorded_by text NOT NULL DEFAULT current_user,
    PRIMARY KEY (student_id, contact_date)
);

-- Each date for which a list was published.
CREATE TABLE publishing.nights (
    as_of date PRIMARY KEY
);

-- The last two lists' flags. Tonight's follow from the night before, however often tonight is published.
CREATE TABLE publishing.flags (
    as_of date NOT NULL,
    student_id text NOT NULL,
    term_code text NOT NULL,
    band reporting.band NOT NULL,
    flagged_since date NOT NULL,
    listed_since date
);

-- One-column indexes store each repeated value once, which makes them a fraction of a primary key's size.
CREATE TABLE publishing.risks (
    risk double precision NOT NULL,
    as_of date NOT NULL,
    band reporting.band NOT NULL,
    model_version integer NOT NULL,
    is_baseline boolean NOT NULL,
    term_code text NOT NULL,
    course_code text NOT NULL,
    student_id text NOT NULL
) PARTITION BY LIST (term_code);
CREATE INDEX ON publishing.risks (student_id);
CREATE INDEX ON publishing.risks (as_of);

CREATE VIEW reporting.risk_history WITH (security_invoker) AS
SELECT student_id, term_code, course_code, as_of, risk, band, model_version, is_baseline
FROM publishing.risks;

-- CREATE TABLE ... PARTITION OF would lock readers out until the commit. ATTACH does not.
CREATE FUNCTION publishing.add_term(term_code text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    partition text := 'publishing.risks_' || left(encode(sha256(convert_to(term_code, 'UTF8')), 'hex'), 16);
BEGIN
    IF to_regclass(partition) IS NULL THEN
        EXECUTE format('CREATE TABLE %s (LIKE publishing.risks)', partition);
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', partition);
        EXECUTE format('ALTER TABLE publishing.risks ATTACH PARTITION %s FOR VALUES IN (%L)', partition, term_code);
    END IF;
END
$$;

-- A band is entered at its threshold, but left only `margin` below it.
CREATE FUNCTION publishing.choose_band(
    risk double precision, previous reporting.band,
    medium double precision, high double precision, margin double precision
) RETURNS reporting.band
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN risk >= high OR previous = 'high' AND risk >= high - margin THEN 'high'::reporting.band
    WHEN risk >= medium OR previous <> 'low' AND risk >= medium - margin THEN 'medium'
    WHEN risk IS NOT NULL THEN 'low'
END;

-- A group is also hidden when the rest number under five, since subtracting it from `all` would reveal them.
CREATE VIEW reporting.model_performance WITH (security_barrier) AS
SELECT
    family, term_code, student_group, student_count, measure, value, graded.as_of,
    version_id AS model_version, method, is_baseline
FROM (
    SELECT *, max(student_count) OVER (PARTITION BY family, version_id, term_code, measure) AS everyone
    FROM model.performance
) AS graded
JOIN model.versions USING (family, version_id)
WHERE student_count >= 5 AND everyone - student_count NOT BETWEEN 1 AND 4;

CREATE VIEW reporting.model_backtests WITH (security_barrier) AS
SELECT
    family, backtest ->> 'held_out' AS tested_on, measure,
    (backtest -> CASE WHEN is_baseline THEN 'baseline' ELSE 'model' END ->> measure)::double precision AS value,
    (backtest -> 'baseline' ->> measure)::double precision AS baseline_value,
    as_of, version_id AS model_version, method, is_baseline
FROM model.serving, jsonb_object_keys(backtest -> 'baseline') AS measure
WHERE (backtest ->> 'rows')::integer >= 5;

CREATE VIEW reporting.data_quality WITH (security_barrier) AS
SELECT
    source, dataset, as_of, status,
    load_id = max(load_id) OVER feed AS is_latest,
    max(as_of) FILTER (WHERE status = 'loaded') OVER (feed ORDER BY load_id) AS last_good_date,
    rows_read, rows_merged, rows_quarantined AS rows_rejected, rows_filtered, message, is_import, started_at
FROM core.loads
WINDOW feed AS (PARTITION BY source, dataset);
