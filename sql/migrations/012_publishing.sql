-- Families' plain titles, a strict way to read their outputs, and what a list is checked against and falls back on.

-- Filled from the list in studpred/models/__init__.py.
CREATE TABLE publishing.families (
    family text PRIMARY KEY,
    title text NOT NULL,
    published_date date  -- of the newest predictions that readers have had
);
INSERT INTO publishing.families
SELECT family, family, max(as_of) FROM model.score_runs WHERE is_published GROUP BY family;

CREATE FUNCTION model.refuse_output(outputs jsonb, name text) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RAISE EXCEPTION 'The stored scores have no output called %. They have: %.',
        name, (SELECT string_agg(key, ', ') FROM jsonb_object_keys(outputs) AS key);
END
$$;

-- One output of a stored score. `outputs ->> name` would turn a renamed output into an empty column.
CREATE FUNCTION model.output(outputs jsonb, name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN outputs ? name THEN outputs ->> name WHEN outputs IS NOT NULL THEN model.refuse_output(outputs, name)::text END;

CREATE FUNCTION model.join_lines(sentences jsonb) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT string_agg(line, E'\n') FROM jsonb_array_elements_text(sentences) AS line);

-- An output that is a list of sentences, one on each line. Most have one or none, and are spared a subquery.
CREATE FUNCTION model.output_lines(outputs jsonb, name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN NOT outputs ? name THEN model.output(outputs, name)
    WHEN outputs -> name -> 1 IS NULL THEN outputs -> name ->> 0
    ELSE model.join_lines(outputs -> name)
END;

ALTER TABLE reporting.course_risk ADD is_provisional boolean, ADD withdrawal_risk double precision;
COMMENT ON COLUMN reporting.course_risk.withdrawal_risk IS 'The part of the risk that is withdrawing rather than failing.';
ALTER TABLE reporting.student_overview ADD is_provisional boolean;
UPDATE reporting.course_risk SET is_provisional = false WHERE model_version IS NOT NULL;
UPDATE reporting.student_overview SET is_provisional = false WHERE model_version IS NOT NULL;

CREATE OR REPLACE VIEW reporting.student_watchlist WITH (security_invoker) AS
SELECT
    rank, student_id, full_name, programme, adviser_id, adviser_name, adviser_rank, risk, band, week_change,
    term_code, course_code, course_title, reasons, note, flagged_since, listed_since, is_newly_at_risk,
    last_contact_date, course_count, flagged_course_count, likely_grade, expected_average, probation_risk,
    as_of, model_version, is_baseline, is_provisional
FROM reporting.student_overview
WHERE rank IS NOT NULL;

-- The title is added to each view as it stands, after its last column, so that readers' own views of it hold.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['model_performance', 'model_backtests'] LOOP
        EXECUTE format(
            'CREATE OR REPLACE VIEW reporting.%I WITH (security_barrier) AS '
            'SELECT shown.*, coalesce(families.title, family) AS family_title '
            'FROM (%s) AS shown LEFT JOIN publishing.families USING (family)',
            name, rtrim(pg_get_viewdef(format('reporting.%I', name)::regclass), ';')
        );
        EXECUTE format('COMMENT ON COLUMN reporting.%I.family_title IS %L', name, 'What that kind of model predicts, in plain words.');
    END LOOP;
    FOREACH name IN ARRAY ARRAY['course_risk', 'student_overview', 'student_watchlist'] LOOP
        EXECUTE format(
            'COMMENT ON COLUMN reporting.%I.is_provisional IS %L', name,
            'True if the starter model made the prediction, because this campus has no finished term to learn from yet.'
        );
    END LOOP;
END
$$;

ALTER TABLE publishing.flags DROP term_code;

CREATE TABLE publishing.last_contacts (
    student_id text PRIMARY KEY,
    last_contact_date date NOT NULL
);
INSERT INTO publishing.last_contacts
SELECT student_id, last_contact_date FROM reporting.student_overview WHERE last_contact_date IS NOT NULL;

-- False if someone holds the table so that it cannot even be read.
CREATE FUNCTION publishing.try_reading_contacts() RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
BEGIN
    LOCK TABLE reporting.contacts IN ACCESS SHARE MODE;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END
$$;

-- What the next list is judged against.
ALTER TABLE publishing.nights
    ADD sound_sources text[],  -- those whose latest load had succeeded
    ADD last_load_id bigint,
    -- The first and the latest night whose list was held back since this one.
    ADD first_held_date date,
    ADD last_held_date date;

COMMENT ON COLUMN reporting.course_risk.rank IS 'The student''s place in this offering, among the students whom you may see. 1 is the most at risk.';
COMMENT ON COLUMN reporting.course_summary.high_count IS 'How many of them are in the high band. Empty if it would pick out a few students whom you may not see.';
COMMENT ON COLUMN reporting.course_summary.medium_count IS 'How many of them are in the medium band. Empty if it would pick out a few students whom you may not see.';
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['student_overview', 'student_watchlist'] LOOP
        EXECUTE format(
            'COMMENT ON COLUMN reporting.%I.rank IS %L', name,
            'The place on the watchlist, among the students whom you may see. 1 is the most urgent. Empty for a student who is not on it.'
        );
        EXECUTE format('COMMENT ON COLUMN reporting.%I.adviser_rank IS %L', name, 'The student''s best place on any of their advisers'' lists.');
    END LOOP;
END
$$;
