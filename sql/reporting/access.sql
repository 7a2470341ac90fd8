-- name: admit_readers
SELECT publishing.admit_readers()

-- name: find_login
SELECT
    -- Row security does not hold for these, so mapping one to an adviser would promise what is not so.
    rolsuper OR rolbypassrls OR pg_has_role(oid, current_user, 'USAGE') AS is_unrestricted,
    pg_has_role(oid, to_regrole('studpred_registry'), 'MEMBER') AS is_registry,
    pg_has_role(oid, to_regrole('studpred_adviser'), 'MEMBER') AS is_adviser
FROM pg_roles
WHERE rolname = %(login)s

-- name: unknown_advisers
SELECT wanted FROM unnest(%(advisers)s::text[]) AS wanted
WHERE NOT EXISTS (SELECT FROM core.students WHERE adviser_id = wanted)

-- name: grant
GRANT {role} TO {member}

-- name: revoke
REVOKE {role} FROM {member}

-- name: map_advisers
DELETE FROM publishing.adviser_logins WHERE login = %(login)s;
INSERT INTO publishing.adviser_logins SELECT DISTINCT %(login)s, unnest(%(advisers)s::text[])

-- name: list
SELECT
    rolname AS login,
    pg_has_role(oid, to_regrole('studpred_registry'), 'MEMBER') AS is_registry,
    (SELECT string_agg(adviser_id, ', ' ORDER BY adviser_id) FROM publishing.adviser_logins WHERE login = rolname) AS advisers
FROM pg_roles
WHERE rolcanlogin AND NOT rolsuper AND rolname <> current_user
    AND (pg_has_role(oid, to_regrole('studpred_registry'), 'MEMBER') OR pg_has_role(oid, to_regrole('studpred_adviser'), 'MEMBER'))
ORDER BY rolname
