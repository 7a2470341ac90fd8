-- What is known of each source, a journal by which its loads can be taken back, and names that have changed.

CREATE INDEX ON core.loads (source, started_at);

-- Each database source, as it stated itself at its last load.
CREATE TABLE core.sources (
    source text PRIMARY KEY,
    is_fallback boolean NOT NULL,
    has_lifelong_ids boolean NOT NULL,
    time_zone text,  -- in which its days were counted
    is_live boolean NOT NULL,  -- it has been loaded for yesterday, so it is no replay of the past
    present_date date,  -- how far the sources' own days had run
    change_date date  -- the date given to changes that it did not date itself
);
INSERT INTO core.sources (source, is_fallback, has_lifelong_ids, is_live)
SELECT source, source = 'moodle', source = 'moodle', bool_or(started_at::date - as_of <= 1)
FROM core.loads WHERE NOT is_import AND status = 'loaded' GROUP BY source;

-- A restored database gives old ids to new events, so an id alone does not tell that an event has been taken.
ALTER TABLE core.event_ledger
    ADD event_moment double precision,  -- Unix seconds
    ADD holder_digest smallint,
    ADD taken_date date;
-- Enough to tell two people apart, and too little to tell who they are.
CREATE FUNCTION core.digest_holder(id text) RETURNS smallint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtext(id) & 255;
UPDATE core.event_ledger AS ledger SET taken_date = as_of
FROM core.event_watermarks AS mark WHERE (mark.source, mark.dataset) = (ledger.source, ledger.dataset);

ALTER TABLE core.event_totals ADD changed_date date;  -- of the last load that changed the day

ALTER TABLE core.fingerprints ADD bad_count bigint NOT NULL DEFAULT 0;  -- of its rows, those in quarantine

-- Retention has deleted the dataset's rows from before this date, and they are not loaded again.
CREATE TABLE core.expiries (
    dataset text PRIMARY KEY,
    first_date date NOT NULL
);
-- Days missing from the start of the coverage had expired, unless the first load was dated before all its events.
INSERT INTO core.expiries
SELECT dataset, first_covered_date
FROM (SELECT dataset, min(covered_date) AS first_covered_date FROM core.coverage GROUP BY 1) AS covered
JOIN (SELECT dataset, min(event_date) AS first_event_date FROM core.event_totals GROUP BY 1) AS taken USING (dataset)
JOIN (SELECT dataset, min(as_of) AS first_load_date FROM core.loads WHERE status = 'loaded' GROUP BY 1) AS loaded
    USING (dataset)
WHERE first_event_date < first_covered_date AND first_event_date <= first_load_date;

UPDATE quarantine.rows SET id_system = source WHERE id_system IS NULL;
ALTER TABLE quarantine.rows ALTER id_system SET NOT NULL;  -- whose ids `student_id` holds

-- Ids and codes that have given way to others. A source that still gives the former one is read as giving the new.
-- Unless an operator stated the change, that ends once the student records list the former one again.
CREATE TABLE core.former_ids (
    former_id text PRIMARY KEY,
    student_id text NOT NULL,
    is_stated boolean NOT NULL
);
CREATE TABLE core.former_terms (
    former_code text PRIMARY KEY,
    new_code text NOT NULL,
    is_stated boolean NOT NULL
);
CREATE TABLE core.former_courses (
    former_code text NOT NULL,
    in_term text NOT NULL,  -- '' for every term
    new_code text NOT NULL,
    is_stated boolean NOT NULL,
    PRIMARY KEY (former_code, in_term)
);

-- What tells an erased student under a new id: their name together with each card or account, and together with their
-- first dated enrolment. Any one of these alone could be someone else's.
CREATE FUNCTION core.digest_traits(id text) RETURNS SETOF bytea LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT core.digest_id(full_name, trait)
    FROM core.students, (
        SELECT id_system || ':' || external_id FROM core.identities WHERE student_id = id
        UNION ALL (
            SELECT concat_ws(':', term_code, course_code, enrolled_date) FROM core.enrolments
            WHERE student_id = id AND known_until = 'infinity' AND enrolled_date IS NOT NULL
            ORDER BY enrolled_date, term_code, course_code
            LIMIT 1
        )
    ) AS known (trait)
    WHERE student_id = id AND full_name IS NOT NULL;
END;

-- Each load or import that can still be taken back.
CREATE TABLE core.journal_runs (
    run_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text NOT NULL,
    as_of date NOT NULL,
    is_import boolean NOT NULL,
    -- The source's own rows are then left out of the journal: taking its first run back deletes them all.
    is_first boolean NOT NULL,
    is_accepted boolean NOT NULL DEFAULT false,  -- it would have been held back
    first_load_id bigint NOT NULL,
    builds_on text[] NOT NULL DEFAULT '{}'  -- the other sources that already had some of an import's keys
);
CREATE INDEX ON core.journal_runs (source, as_of);
INSERT INTO core.journal_runs (source, as_of, is_import, is_first, first_load_id)
SELECT source, max(as_of), true, true, min(load_id) FROM core.loads
WHERE is_import AND status = 'loaded' GROUP BY source ORDER BY max(load_id);

-- The rows that a run added (1) and removed (-1). A changed row is one of each.
CREATE TABLE core.journal (
    run_id bigint NOT NULL,
    table_name text NOT NULL,
    change smallint NOT NULL,
    student_id text,
    row_values jsonb NOT NULL
);
CREATE INDEX ON core.journal (run_id, table_name);

CREATE TABLE core.journaled (
    table_name text PRIMARY KEY,
    owner text NOT NULL,  -- an SQL expression for the source that a row came from
    -- A database's events can be read again, so of these only the days that changed are noted.
    event_dataset text
);

CREATE FUNCTION core.write_journal() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    run core.journal_runs;
    journaled core.journaled;
    side text;
BEGIN
    SELECT * INTO run FROM core.journal_runs WHERE run_id = current_setting('studpred.run_id')::bigint;
    SELECT * INTO journaled FROM core.journaled WHERE table_name = TG_TABLE_NAME;
    FOREACH side IN ARRAY TG_ARGV LOOP
        IF journaled.event_dataset IS NULL OR run.is_import AND NOT run.is_first THEN
            EXECUTE format(
                'INSERT INTO core.journal SELECT $1, $2, $3, image ->> ''student_id'', image '
                'FROM (SELECT to_jsonb(held) AS image FROM %I AS held WHERE NOT $4 OR %s <> $5 OFFSET 0) AS images',
                side, journaled.owner
            ) USING run.run_id, TG_TABLE_NAME, CASE side WHEN 'added' THEN 1 ELSE -1 END, run.is_first, run.source;
        ELSIF NOT run.is_first THEN
            EXECUTE format(
                'INSERT INTO core.event_totals SELECT $1, $2, event_date, 0, $3 FROM %I GROUP BY event_date '
                'ON CONFLICT (source, dataset, event_date) DO UPDATE SET changed_date = excluded.changed_date', side
            ) USING run.source, journaled.event_dataset, run.as_of;
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;

-- Call it for each table of `core` that a load writes. One without a `source` column names its only source.
CREATE PROCEDURE core.keep_journal(table_name text, only_source text DEFAULT NULL, event_dataset text DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    definition text := 'CREATE TRIGGER journal_%1$s AFTER %1$s ON core.%2$I REFERENCING %3$s '
        'WHEN (current_setting(''studpred.run_id'', true) <> '''') EXECUTE FUNCTION core.write_journal(%4$s)';
BEGIN
    INSERT INTO core.journaled VALUES (table_name, coalesce(quote_literal(only_source), 'source'), event_dataset);
    EXECUTE format(definition, 'insert', table_name, 'NEW TABLE added', 'added');
    EXECUTE format(definition, 'update', table_name, 'NEW TABLE added OLD TABLE removed', 'added, removed');
    EXECUTE format(definition, 'delete', table_name, 'OLD TABLE removed', 'removed');
END
$$;

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY[
        'terms', 'offerings', 'students', 'identities', 'course_links', 'staff', 'profiles', 'demographics',
        'enrolments', 'results', 'term_averages', 'assessments', 'extensions', 'submissions', 'marks', 'attendance',
        'signals', 'activities', 'survey_answers'
    ] LOOP
        CALL core.keep_journal(name);
    END LOOP;
END
$$;
CALL core.keep_journal('moodle_runs', 'moodle');
CALL core.keep_journal('moodle_seats', 'moodle');
CALL core.keep_journal('daily_activity', event_dataset => 'activity');
CALL core.keep_journal('hourly_swipes', event_dataset => 'swipes');
CALL core.keep_journal('daily_loans', event_dataset => 'loans');
