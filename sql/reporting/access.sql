-- name: find_login
-- Row security does not hold for these, so limiting one would promise what is not so.
SELECT rolsuper OR rolbypassrls OR pg_has_role(oid, (SELECT relowner FROM pg_class WHERE oid = 'core.students'::regclass), 'USAGE')
    OR pg_has_role(oid, 'pg_read_all_data', 'USAGE') AS is_unrestricted
FROM pg_roles
WHERE rolname = %(login)s

-- name: unknown_staff
SELECT wanted FROM unnest(%(staff_ids)s::text[]) AS wanted
WHERE NOT EXISTS (SELECT FROM core.students WHERE adviser_id = wanted)
    AND NOT EXISTS (SELECT FROM core.staff WHERE staff_id = wanted)

-- name: record
INSERT INTO publishing.logins VALUES (%(login)s, %(is_registry)s, %(staff_ids)s::text[])
ON CONFLICT (login) DO UPDATE SET is_registry = excluded.is_registry, staff_ids = excluded.staff_ids

-- name: forget
DELETE FROM publishing.logins WHERE login = %(login)s

-- name: shut_out
-- A change to a schema's grants also makes every session plan its queries afresh.
REVOKE USAGE ON SCHEMA reporting FROM {login}

-- name: list
-- USAGE, not MEMBER: from PostgreSQL 16 on, whoever may only administer a role counts as its member.
SELECT rolname AS login, coalesce(is_registry, has_registry_role) AS is_registry, staff_ids, login IS NULL AS is_by_role
FROM pg_roles
LEFT JOIN publishing.logins ON login = rolname,
LATERAL (SELECT pg_has_role(oid, to_regrole('studpred_registry'), 'USAGE') IS TRUE AS has_registry_role) AS held
WHERE NOT rolsuper AND rolname <> current_user AND has_schema_privilege(oid, 'reporting', 'USAGE')
    AND coalesce(
        is_registry OR staff_ids <> '{}',
        rolcanlogin AND (has_registry_role OR pg_has_role(oid, to_regrole('studpred_adviser'), 'USAGE'))
    )
ORDER BY rolname

-- name: do_lecturers_see_names
SELECT do_lecturers_see_names FROM publishing.access_choices

-- name: choose_for_lecturers
UPDATE publishing.access_choices SET do_lecturers_see_names = %(see_names)s
