-- name: force_hashing
-- The planner takes a join on several related columns to give a row or two. It then loops over them, or joins
-- on part of the key and filters. Hash joins in the order written are linear, whatever it believes.
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_sort = off;
SET LOCAL join_collapse_limit = 1;

-- name: release
SET LOCAL enable_nestloop = DEFAULT;
SET LOCAL enable_mergejoin = DEFAULT;
SET LOCAL enable_sort = DEFAULT;
SET LOCAL join_collapse_limit = DEFAULT;

-- name: avoid_merge_joins
SET LOCAL enable_mergejoin = off

-- name: avoid_loops
SET LOCAL enable_nestloop = off

-- name: allow_loops
SET LOCAL enable_nestloop = DEFAULT
