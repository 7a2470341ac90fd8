-- name: present_id
SELECT coalesce((SELECT student_id FROM core.former_ids WHERE former_id = %(student_id)s), %(student_id)s)

-- name: all_ids
SELECT %(student_id)s UNION ALL SELECT former_id FROM core.former_ids WHERE student_id = %(student_id)s

-- name: opted_out
SELECT student_id FROM core.opt_outs WHERE student_id = ANY (%(student_ids)s)

-- name: is_theirs
student_id = %(student_id)s

-- name: is_theirs_in_quarantine
-- These rows name a person as their source did, and a card may have had other holders on other dates.
CASE WHEN dataset = 'identities' OR held.id_system NOT IN (SELECT DISTINCT id_system FROM core.identities)
    THEN btrim(student_id) = ANY (%(all_ids)s)
    ELSE EXISTS (
        SELECT FROM core.identities AS own
        WHERE own.student_id = %(student_id)s
            AND (own.id_system, own.external_id) = (held.id_system, btrim(held.student_id))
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
-- The first lock waits for advisers, with no load queueing behind it. The second waits for loads under way, which
-- could otherwise write back what is about to be deleted.
SELECT FROM reporting.contacts WHERE student_id = %(student_id)s FOR UPDATE;
LOCK core.erasures IN EXCLUSIVE MODE;
INSERT INTO core.erasures (id_digest)
SELECT core.digest_id('', %(student_id)s)
UNION SELECT core.digest_id('', former_id) FROM core.former_ids WHERE student_id = %(student_id)s
UNION SELECT core.digest_traits(%(student_id)s)
UNION SELECT core.digest_id(id_system, external_id) FROM core.identities WHERE student_id = %(student_id)s
ON CONFLICT DO NOTHING

-- name: returned
-- The new ids, among those that have arrived of late, of people who were erased.
SELECT student_id
FROM (
    SELECT DISTINCT student_id FROM core.journal JOIN core.journal_runs USING (run_id)
    WHERE EXISTS (SELECT FROM core.erasures) AND table_name = 'students' AND as_of >= %(first_date)s AND NOT is_import
    GROUP BY student_id, run_id HAVING min(change) > 0
) AS arrival
WHERE EXISTS (SELECT FROM core.digest_traits(student_id) AS digest JOIN core.erasures ON id_digest = digest)

-- name: opt_out
INSERT INTO core.opt_outs (student_id) VALUES (%(student_id)s) ON CONFLICT DO NOTHING

-- name: opt_in
DELETE FROM core.opt_outs WHERE student_id = %(student_id)s
