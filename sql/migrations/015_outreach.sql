-- Contacts of several kinds, their follow-ups, the record of weekly deliveries, and whether outreach worked.

ALTER TABLE reporting.contacts
    DROP CONSTRAINT contacts_pkey,
    ADD contact_kind text NOT NULL DEFAULT 'reached'
        CONSTRAINT contact_kind_is_tried_reached_met_or_referred
        CHECK (contact_kind IN ('tried', 'reached', 'met', 'referred')),
    ADD follow_up_date date,
    ADD contact_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY;
CREATE INDEX ON reporting.contacts (student_id, contact_date);

-- It reads the student records, which readers cannot. As an AFTER trigger it runs once row security has passed
-- the row, so its messages tell nobody about a student whom they may not see.
CREATE FUNCTION publishing.check_contact() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    first_date date := (
        SELECT min(start_date) FROM core.enrolments JOIN core.terms USING (term_code) WHERE student_id = NEW.student_id
    );
    problem text := CASE
        WHEN NOT EXISTS (SELECT FROM core.students WHERE student_id = NEW.student_id)
            THEN 'No student has that id. Check that it has kept its leading zeros.'
        -- Some campuses are a day ahead of the server.
        WHEN NEW.contact_date > current_date + 1
            THEN 'The contact_date is in the future. A planned contact goes in follow_up_date.'
        WHEN NEW.contact_date < coalesce(first_date - 366, '2000-01-01')
            THEN 'The contact_date is more than a year before the student''s first term. Check the year.'
        WHEN NEW.follow_up_date NOT BETWEEN NEW.contact_date AND NEW.contact_date + 366
            THEN 'The follow_up_date must be within the year after the contact_date.'
    END;
BEGIN
    IF problem IS NOT NULL THEN
        RAISE check_violation USING MESSAGE = problem;
    END IF;
    RETURN NULL;
END
$$;
CREATE TRIGGER check_contact AFTER INSERT OR UPDATE OF contact_date, follow_up_date ON reporting.contacts
FOR EACH ROW EXECUTE FUNCTION publishing.check_contact();

-- An unanswered try leaves a follow-up open, unless it sets a new date. Of one day's contacts, the one that sets
-- a later date counts as the last, since a sheet's rows are in no order of time.
CREATE VIEW reporting.follow_ups WITH (security_invoker) AS
SELECT student_id, follow_up_date, contact_date, contact_kind, contact_note, recorded_by
FROM (
    SELECT DISTINCT ON (student_id) *
    FROM reporting.contacts
    WHERE contact_kind <> 'tried' OR follow_up_date IS NOT NULL
    ORDER BY student_id, contact_date DESC, follow_up_date IS NULL OR follow_up_date = contact_date, contact_id DESC
) AS latest
WHERE follow_up_date IS NOT NULL;

-- A row is written before its mail is sent, so that no rerun sends that mail again.
CREATE TABLE publishing.deliveries (
    due_date date NOT NULL,
    channel text NOT NULL CHECK (channel IN ('email', 'folder')),
    staff_id text NOT NULL,
    delivered_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (due_date, channel, staff_id)
);

CREATE TABLE reporting.outreach_effect (
    term_code text NOT NULL,
    term_start_date date NOT NULL,
    contact_kind text NOT NULL,
    as_of date NOT NULL,
    flagged_count integer,
    tried_count integer,
    reached_count integer,
    finished_count integer,
    passed_count integer,
    compared_count integer,
    peer_count integer,
    effect double precision,
    effect_low double precision,
    effect_high double precision,
    finding text NOT NULL,
    caveat text,
    PRIMARY KEY (term_code, contact_kind)
);

COMMENT ON TABLE reporting.contacts IS
    'One row for each contact with a student, or try at one. Staff may add, correct and delete rows.';
COMMENT ON VIEW reporting.follow_ups IS
    'One row for each student with a follow-up that no later contact has settled, and the contact that set it.';
COMMENT ON TABLE reporting.outreach_effect IS
    'Whether contacting flagged students helped: one row for each term and kind of contact.';

DO $$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT relation, name, meaning
        FROM (VALUES
            ('contacts', 'contact_id', 'Tells apart the contacts of one day.'),
            ('contacts follow_ups', 'contact_kind', 'One of: tried (no answer), reached (the default), met, referred (to another service). All but tried pause a student''s place on the watchlist.'),
            ('contacts follow_ups', 'follow_up_date', 'When to be in touch again.'),
            ('contacts follow_ups', 'contact_date', 'The day of the contact.'),
            ('contacts follow_ups', 'contact_note', 'What was said or agreed. Everyone who may see the student can read it.'),
            ('contacts follow_ups', 'recorded_by', 'The database login that recorded the contact.'),
            ('follow_ups', 'student_id', 'The student''s id.'),
            ('student_overview student_watchlist', 'last_contact_date', 'When the student was last reached, met or referred, as recorded when the list was published.'),
            ('outreach_effect', 'term_code', 'The term.'),
            ('outreach_effect', 'term_start_date', 'The day that the term began, by which to order terms.'),
            ('outreach_effect', 'contact_kind', 'The row to rely on is "any": everyone whom staff tried to contact. The others split those students by the furthest that contact went: tried, reached, met, referred.'),
            ('outreach_effect', 'as_of', 'Worked out from the contacts and results known on this day.'),
            ('outreach_effect', 'flagged_count', 'How many students were flagged on any night of the term. Every count is empty where it could single out fewer than five.'),
            ('outreach_effect', 'tried_count', 'How many of them staff tried to contact in the term, once they had been flagged.'),
            ('outreach_effect', 'reached_count', 'How many of those were reached, met or referred.'),
            ('outreach_effect', 'finished_count', 'How many of those tried have a result in the course for which they were flagged.'),
            ('outreach_effect', 'passed_count', 'How many of those passed it.'),
            ('outreach_effect', 'compared_count', 'How many of those tried could be compared with a student at the same risk on the night before.'),
            ('outreach_effect', 'peer_count', 'How many students in those comparisons were never contacted.'),
            ('outreach_effect', 'effect', 'The estimated gain in the chance of passing: 0.1 is ten more passes for every hundred students tried. Empty when there is too little data.'),
            ('outreach_effect', 'effect_low', 'The lower end of the effect''s 95% interval.'),
            ('outreach_effect', 'effect_high', 'The upper end of the effect''s 95% interval.'),
            ('outreach_effect', 'finding', 'What the figures show, in plain words.'),
            ('outreach_effect', 'caveat', 'What the comparison cannot rule out.')
        ) AS glossary (relations, name, meaning), string_to_table(relations, ' ') AS relation
    LOOP
        EXECUTE format('COMMENT ON COLUMN reporting.%I.%I IS %L', described.relation, described.name, described.meaning);
    END LOOP;
END
$$;
