-- Who may read what. The warehouse's owner runs the pipeline, and row security does not apply to an owner.

CREATE TABLE publishing.adviser_logins (
    login text NOT NULL,
    adviser_id text NOT NULL,
    PRIMARY KEY (login, adviser_id)
);
CREATE INDEX ON core.students (adviser_id);

-- Read from the student records, so a change of adviser takes effect without waiting for a new list.
CREATE VIEW publishing.own_students WITH (security_barrier) AS
SELECT student_id
FROM publishing.adviser_logins JOIN core.students USING (adviser_id)
WHERE login = current_user;

ALTER TABLE reporting.course_risk ENABLE ROW LEVEL SECURITY;
ALTER TABLE reporting.grade_forecast ENABLE ROW LEVEL SECURITY;
ALTER TABLE reporting.term_outlook ENABLE ROW LEVEL SECURITY;
ALTER TABLE reporting.student_overview ENABLE ROW LEVEL SECURITY;
ALTER TABLE reporting.course_summary ENABLE ROW LEVEL SECURITY;
ALTER TABLE reporting.learning_outcomes ENABLE ROW LEVEL SECURITY;
ALTER TABLE reporting.contacts ENABLE ROW LEVEL SECURITY;
ALTER TABLE publishing.risks ENABLE ROW LEVEL SECURITY;

-- Creates the two roles and gives them their rights, unless that is done. Returns false when the roles are
-- missing and the owner may not create them: the warehouse then works, but for its owner alone.
CREATE FUNCTION publishing.admit_readers() RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    reader text;
    guarded regclass;
    has_students boolean;
BEGIN
    IF EXISTS (SELECT FROM pg_policy WHERE polrelid = 'reporting.course_risk'::regclass) THEN
        RETURN true;
    END IF;
    FOREACH reader IN ARRAY ARRAY['studpred_registry', 'studpred_adviser'] LOOP
        CONTINUE WHEN to_regrole(reader) IS NOT NULL;
        BEGIN
            EXECUTE format('CREATE ROLE %I NOLOGIN', reader);
        EXCEPTION
            -- Roles belong to the server, where another warehouse may be creating them at this moment.
            WHEN duplicate_object OR unique_violation THEN NULL;
            WHEN insufficient_privilege THEN RETURN false;
        END;
    END LOOP;

    FOR guarded, has_students IN
        SELECT oid, EXISTS (SELECT FROM pg_attribute WHERE attrelid = pg_class.oid AND attname = 'student_id')
        FROM pg_class
        WHERE relnamespace = 'reporting'::regnamespace AND relkind = 'r' OR oid = 'publishing.risks'::regclass
    LOOP
        EXECUTE format('CREATE POLICY registry ON %s FOR SELECT TO studpred_registry USING (true)', guarded);
        -- As an array, the adviser's students become an index condition. IN would filter every row.
        EXECUTE format('CREATE POLICY adviser ON %s TO studpred_adviser USING (%s)', guarded, CASE
            WHEN has_students THEN 'student_id = ANY (ARRAY(SELECT student_id FROM publishing.own_students))'
            ELSE 'course_code IN (SELECT course_code FROM reporting.course_risk)'  -- their students' courses
        END);
    END LOOP;

    -- An adviser could subtract their own students from a class's figures, so the rest must number five too.
    CREATE POLICY adviser_remainder ON reporting.course_summary AS RESTRICTIVE TO studpred_adviser USING ((
        SELECT pg_has_role('studpred_registry', 'USAGE') OR (student_count - count(risk) BETWEEN 1 AND 4) IS NOT TRUE
        FROM reporting.course_risk AS own
        WHERE (own.course_code, own.term_code) = (course_summary.course_code, course_summary.term_code)
    ));

    GRANT USAGE ON SCHEMA reporting TO studpred_registry, studpred_adviser;
    GRANT SELECT ON ALL TABLES IN SCHEMA reporting TO studpred_registry, studpred_adviser;
    -- Without USAGE on their schema, these two can be reached only through the view and the policies.
    GRANT SELECT ON publishing.risks TO studpred_registry, studpred_adviser;
    GRANT SELECT ON publishing.own_students TO studpred_adviser;
    GRANT INSERT (student_id, contact_date, contact_note), UPDATE (contact_date, contact_note), DELETE
        ON reporting.contacts TO studpred_adviser;
    RETURN true;
END
$$;

SELECT publishing.admit_readers();
