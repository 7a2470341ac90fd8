-- Who looks after whom, and what each login is to this warehouse. The grants, row policies and withheld figures
-- that follow from these are declared in studpred/warehouse/rules.py, and applied after every migration.

DO $$
DECLARE
    policy record;
BEGIN
    FOR policy IN SELECT * FROM pg_policies
        WHERE schemaname IN ('reporting', 'publishing') AND policyname IN ('registry', 'adviser', 'adviser_remainder')
    LOOP
        EXECUTE format('DROP POLICY %I ON %I.%I', policy.policyname, policy.schemaname, policy.tablename);
    END LOOP;
END
$$;
DROP FUNCTION publishing.admit_readers;
DROP VIEW publishing.own_students;

-- The relations of `reporting` that migrations made. One that someone else adds there is not opened to readers.
CREATE TABLE publishing.open_relations (name text PRIMARY KEY);
INSERT INTO publishing.open_relations VALUES
    ('course_risk'), ('grade_forecast'), ('term_outlook'), ('student_overview'), ('student_watchlist'),
    ('course_summary'), ('learning_outcomes'), ('contacts'), ('risk_history'), ('model_performance'),
    ('model_backtests'), ('data_quality');


-- Who looks after whom ------------------------------------------------------------------------------------------

CREATE TABLE publishing.access_choices (do_lecturers_see_names boolean NOT NULL);
INSERT INTO publishing.access_choices VALUES (false);

CREATE INDEX IF NOT EXISTS profiles_programme_idx ON core.profiles (programme) WHERE known_until = 'infinity';

-- Each student's advisers. The one in the student records comes first.
CREATE VIEW publishing.advisers AS
SELECT student_id, adviser_id, adviser_name, 1 AS precedence FROM core.students WHERE adviser_id IS NOT NULL
UNION ALL
SELECT student_id, staff_id, full_name, 2 FROM core.staff WHERE student_id <> '';

-- The adviser whom the reporting tables name.
CREATE VIEW publishing.first_advisers AS
SELECT DISTINCT ON (student_id) student_id, adviser_id, adviser_name
FROM publishing.advisers
ORDER BY student_id, precedence, adviser_id;

CREATE VIEW publishing.current_programmes AS
WITH stated AS NOT MATERIALIZED (
    SELECT student_id, programme, start_date, term_code
    FROM core.profiles JOIN core.terms USING (term_code)
    WHERE known_until = 'infinity' AND programme IS NOT NULL AND (
        start_date <= (SELECT coalesce(max(published_date), current_date) FROM publishing.families)
        OR term_code IN (SELECT term_code FROM reporting.course_summary)
    )
)
SELECT student_id, programme
FROM stated
WHERE term_code = (
    SELECT term_code FROM stated AS own WHERE own.student_id = stated.student_id ORDER BY start_date DESC, term_code LIMIT 1
);

-- Whom each member of staff may see by name. It is read from the records, so a change holds as soon as it loads.
-- A lecturer's row gives one enrolment. Any other gives the whole student.
CREATE VIEW publishing.caseloads AS
SELECT adviser_id AS staff_id, student_id, 'adviser' AS role, NULL::text AS term_code, NULL::text AS course_code
FROM publishing.advisers
UNION ALL
SELECT staff_id, member.student_id, 'director', NULL, NULL
-- OFFSET 0 keeps this a look-up for each post, where the planner might read every student's profile.
FROM core.staff, LATERAL (SELECT student_id FROM publishing.current_programmes WHERE programme = staff.programme OFFSET 0) AS member
WHERE programme <> ''
UNION ALL
SELECT staff_id, enrolment.student_id, 'lecturer', term_code, course_code
FROM core.staff JOIN core.enrolments AS enrolment USING (term_code, course_code)
WHERE known_until = 'infinity' AND (SELECT do_lecturers_see_names FROM publishing.access_choices);


-- Logins --------------------------------------------------------------------------------------------------------

-- What `studpred access` has said of a login. With no staff id and not as registry staff, it is shut out.
CREATE TABLE publishing.logins (
    login text PRIMARY KEY,
    is_registry boolean NOT NULL,
    staff_ids text[] NOT NULL
);
INSERT INTO publishing.logins
SELECT login, false, array_agg(adviser_id ORDER BY adviser_id)
FROM publishing.adviser_logins JOIN pg_roles ON rolname = login
-- An adviser here may hold the registry's role through a grant on another warehouse. They remain an adviser.
WHERE pg_has_role(oid, to_regrole('studpred_adviser'), 'USAGE') OR pg_has_role(oid, to_regrole('studpred_registry'), 'USAGE')
GROUP BY login;
DROP TABLE publishing.adviser_logins;

-- Roles belong to the server. Whoever held studpred_registry before this warehouse was built had it for another.
INSERT INTO publishing.logins
SELECT rolname, false, '{}'
FROM pg_roles
WHERE rolcanlogin AND NOT rolsuper AND NOT pg_has_role(oid, current_user, 'USAGE')
    AND pg_has_role(oid, to_regrole('studpred_registry'), 'USAGE')
    AND (SELECT min(applied_at) FROM core.migrations) = now()
    AND EXISTS (
        SELECT FROM pg_shdepend
        WHERE refobjid = to_regrole('studpred_registry') AND dbid NOT IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
    )
ON CONFLICT DO NOTHING;

-- One row: whoever is asking. What this warehouse says of a login, even after SET ROLE, overrules what it says of
-- the login's groups, and either overrules the server's two roles.
CREATE VIEW publishing.reader AS
SELECT sees_everyone, staff_ids,
    sees_everyone OR coalesce(staff_ids <> '{}', pg_has_role(to_regrole('studpred_adviser'), 'USAGE'), false) AS is_admitted
FROM (SELECT NOT row_security_active('publishing.risks'::regclass) AS is_owner) AS asking
LEFT JOIN publishing.logins AS stated ON login = coalesce(
    (SELECT login FROM publishing.logins WHERE login = current_user::text COLLATE "default"),
    (SELECT login FROM publishing.logins WHERE login = session_user::text COLLATE "default"),
    (
        SELECT login FROM publishing.logins WHERE pg_has_role(to_regrole(quote_ident(login)), 'USAGE')
        ORDER BY is_registry DESC, staff_ids DESC LIMIT 1
    )
),
LATERAL (
    SELECT is_owner OR coalesce(is_registry, pg_has_role(to_regrole('studpred_registry'), 'USAGE'), false) AS sees_everyone
) AS verdict;

CREATE FUNCTION publishing.sees_everyone() RETURNS boolean LANGUAGE sql STABLE
RETURN (SELECT sees_everyone FROM publishing.reader);

-- A hint for the planner, and never a permission. Declared immutable, it is settled when a query is planned, so a
-- policy's "everyone OR these students" becomes an index look-up for those who see a few. A kept plan may be out of
-- date, so each policy asks `sees_everyone` again when it runs.
CREATE FUNCTION publishing.may_see_everyone() RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN publishing.sees_everyone();

CREATE VIEW publishing.own_students WITH (security_barrier) AS
SELECT student_id, term_code, course_code
FROM publishing.caseloads
WHERE staff_id = ANY ((SELECT staff_ids FROM publishing.reader)::text[]);

-- The SET clause also keeps a function from being inlined. It is then planned only if it is called, and a reader's
-- query does not look so costly that PostgreSQL stops to compile it.
CREATE FUNCTION publishing.list_own_students() RETURNS SETOF publishing.own_students
LANGUAGE sql STABLE ROWS 50 SET jit = off BEGIN ATOMIC SELECT * FROM publishing.own_students; END;

CREATE VIEW publishing.own_classes WITH (security_barrier) AS
SELECT term_code, course_code
FROM core.staff
WHERE course_code <> '' AND staff_id = ANY ((SELECT staff_ids FROM publishing.reader)::text[]);


-- A report or an export for one member of staff, or one programme ---------------------------------------------------

-- It lasts for a transaction. Any reader can set it, and it only ever narrows what they see.
CREATE VIEW publishing.scope AS
SELECT staff_id, programme, coalesce(staff_id, programme) IS NOT NULL AS is_set
FROM (
    SELECT nullif(current_setting('studpred.staff_id', true), '') AS staff_id,
        nullif(current_setting('studpred.programme', true), '') AS programme
) AS chosen;

CREATE VIEW publishing.scope_students WITH (security_barrier) AS
SELECT student_id, term_code, course_code
FROM (
    SELECT student_id, term_code, course_code FROM publishing.caseloads
    WHERE staff_id = (SELECT staff_id FROM publishing.scope) AND (
        (SELECT programme IS NULL FROM publishing.scope)
        OR student_id IN (SELECT student_id FROM publishing.current_programmes WHERE programme = (SELECT programme FROM publishing.scope))
    )
    UNION ALL
    SELECT student_id, NULL, NULL FROM publishing.current_programmes
    WHERE programme = (SELECT programme FROM publishing.scope WHERE staff_id IS NULL)
) AS wanted
WHERE (SELECT publishing.sees_everyone())
    OR student_id IN (SELECT student_id FROM publishing.list_own_students() WHERE course_code IS NULL)
    OR (student_id, term_code, course_code) IN (SELECT * FROM publishing.list_own_students());

CREATE VIEW publishing.scope_classes WITH (security_barrier) AS
SELECT term_code, course_code
FROM core.staff
WHERE course_code <> '' AND staff_id = (SELECT staff_id FROM publishing.scope)
    AND ((SELECT publishing.sees_everyone()) OR (term_code, course_code) IN (SELECT * FROM publishing.own_classes));

CREATE VIEW publishing.staff_names WITH (security_barrier) AS
SELECT adviser_id AS staff_id, adviser_name AS full_name FROM core.students
WHERE adviser_id = (SELECT staff_id FROM publishing.scope)
UNION
SELECT staff_id, full_name FROM core.staff WHERE staff_id = (SELECT staff_id FROM publishing.scope);

-- Readers cannot name anything in `publishing`, so their own `studpred report` asks through these.
CREATE FUNCTION reporting.select_scope_students() RETURNS TABLE (student_id text, term_code text, course_code text)
LANGUAGE sql STABLE BEGIN ATOMIC SELECT * FROM publishing.scope_students; END;
-- A report asks this some thirty times. PL/pgSQL keeps the plan, which costs more to make than to run.
CREATE FUNCTION reporting.scope_students() RETURNS TABLE (student_id text, term_code text, course_code text)
LANGUAGE plpgsql STABLE ROWS 50 SET jit = off AS $$ BEGIN RETURN QUERY SELECT * FROM reporting.select_scope_students(); END $$;
CREATE FUNCTION reporting.scope_classes() RETURNS TABLE (term_code text, course_code text)
LANGUAGE sql STABLE BEGIN ATOMIC SELECT * FROM publishing.scope_classes; END;
CREATE FUNCTION reporting.scope_staff_name() RETURNS text
LANGUAGE sql STABLE RETURN (SELECT max(full_name) FROM publishing.staff_names);


-- Tables that each reader sees differently ----------------------------------------------------------------------

-- They move behind views of the same name, which the other reporting views then read in their place.
DO $$
DECLARE
    name text;
    statement text;
    redefinitions text[] := ARRAY(
        SELECT format(
            'CREATE OR REPLACE VIEW reporting.%I %s AS %s',
            relname, 'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(oid)
        )
        FROM pg_class
        WHERE relnamespace = 'reporting'::regnamespace AND relkind = 'v' AND pg_has_role(relowner, 'USAGE')
    );
BEGIN
    FOREACH name IN ARRAY ARRAY['course_risk', 'student_overview', 'course_summary'] LOOP
        EXECUTE format('ALTER TABLE reporting.%I SET SCHEMA publishing', name);
        EXECUTE format('CREATE VIEW reporting.%I WITH (security_invoker) AS TABLE publishing.%1$I', name);
    END LOOP;
    FOREACH statement IN ARRAY redefinitions LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

-- The reasons with no figure of the class in them.
ALTER TABLE publishing.course_risk ADD own_reasons text;
ALTER TABLE publishing.student_overview ADD own_reasons text;

-- A checksum of who was in each class's figures when they were last published, and whether that has ever changed.
CREATE TABLE publishing.class_rolls (
    term_code text,
    course_code text,
    checksum bigint NOT NULL,
    has_turnover boolean NOT NULL DEFAULT false,
    PRIMARY KEY (term_code, course_code)
);
ALTER TABLE publishing.course_summary ADD has_turnover boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN publishing.course_summary.has_turnover IS
    'True once a student has joined or left these figures. Unless you may see the whole class, the figures are then rounded to a whole student, and the two counts down to a multiple of five.';


-- Contacts ------------------------------------------------------------------------------------------------------

-- A reader's open transaction could otherwise commit a note on an id that was erased or merged meanwhile. The row
-- lock sees past their snapshot, and waits for an erasure that is under way. It is taken only as they commit.
CREATE FUNCTION publishing.refuse_erased() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM FROM core.students WHERE student_id = NEW.student_id FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'That student has been erased, or has a new id, so the contact is not recorded.';
    END IF;
    RETURN NULL;
END
$$;
CREATE CONSTRAINT TRIGGER refuse_erased AFTER INSERT ON reporting.contacts
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION publishing.refuse_erased();
