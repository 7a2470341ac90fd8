-- name: create_owner
-- No superuser, so that local runs need no more than a real deployment would grant.
CREATE ROLE studpred LOGIN CREATEDB CREATEROLE PASSWORD %(password)s

-- name: has_owner
SELECT true FROM pg_roles WHERE rolname = 'studpred'

-- name: has_database
SELECT true FROM pg_database WHERE datname = %(name)s

-- name: create_database
CREATE DATABASE {name} TEMPLATE {template}

-- name: drop_database
DROP DATABASE IF EXISTS {name} WITH (FORCE)
