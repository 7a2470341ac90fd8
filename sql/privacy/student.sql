-- name: tables
-- Asked of the catalogue, so that a table added later cannot be forgotten.
SELECT nspname AS schema, relname AS name
FROM pg_class
JOIN pg_namespace ON pg_namespace.oid = relnamespace
JOIN pg_attribute ON attrelid = pg_class.oid AND attname = 'student_id'
WHERE nspname IN ('quarantine', 'core', 'model', 'publishing', 'reporting')
    AND relkind IN ('r', 'p') AND NOT relispartition
ORDER BY nspname <> 'quarantine', nspname, relname  -- quarantine is searched through core.identities

-- name: is_theirs
student_id = %(student_id)s

-- name: is_theirs_in_quarantine
-- These rows name a person as their source did, and a card may have had other holders on other dates.
CASE WHEN dataset = 'identities' OR coalesce(held.id_system, source) NOT IN (SELECT DISTINCT id_system FROM core.identities)
    THEN btrim(student_id) = %(student_id)s
    ELSE EXISTS (
        SELECT FROM core.identities AS own
        WHERE own.student_id = %(student_id)s
            AND (own.id_system, own.external_id) = (coalesce(held.id_system, held.source), btrim(held.student_id))
            AND NOT EXISTS (
                SELECT FROM core.identities AS other
                WHERE (other.id_system, other.external_id) = (own.id_system, own.external_id)
                    AND other.student_id <> own.student_id
                    AND (held.row_values ->> 'event_date')::date NOT BETWEEN own.valid_from AND CASE
                        WHEN other.valid_from > own.valid_from THEN other.valid_from - 1 ELSE 'infinity'
                    END
            )
    )
END

-- name: read
SELECT to_jsonb(held) AS row FROM {table} AS held WHERE {is_theirs} ORDER BY to_jsonb(held)::text

-- name: delete
DELETE FROM {table} AS held WHERE {is_theirs}

-- name: is_known
SELECT EXISTS (SELECT FROM core.students WHERE student_id = %(student_id)s)

-- name: is_erased
SELECT EXISTS (SELECT FROM core.erasures WHERE id_digest = core.digest_id('', %(student_id)s))

-- name: record_erasure
-- The lock waits for loads under way, which could otherwise write back what is about to be deleted.
LOCK core.erasures IN EXCLUSIVE MODE;
INSERT INTO core.erasures (id_digest)
SELECT core.digest_id('', %(student_id)s)
UNION SELECT core.digest_id(id_system, external_id) FROM core.identities WHERE student_id = %(student_id)s
ON CONFLICT DO NOTHING

-- name: opt_out
INSERT INTO core.opt_outs (student_id) VALUES (%(student_id)s) ON CONFLICT DO NOTHING

-- name: opt_in
DELETE FROM core.opt_outs WHERE student_id = %(student_id)s
