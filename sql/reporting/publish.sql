-- The steps around publishing. Each reporting table is filled by its own file in sql/publish/.

-- name: choose_runs
-- The lock keeps a family from being rescored halfway through. It does not stop readers.
LOCK TABLE model.score_runs IN SHARE ROW EXCLUSIVE MODE;
SELECT DISTINCT ON (family) family, run_id, run.as_of, is_published, version_id, is_baseline
FROM model.score_runs AS run JOIN model.versions USING (family, version_id)
WHERE run.as_of <= %(as_of)s
ORDER BY family, run.as_of DESC

-- name: overtaken_families
SELECT family FROM publishing.families WHERE published_date > %(as_of)s

-- name: newest_list
SELECT max(as_of) FROM publishing.nights

-- name: record_titles
INSERT INTO publishing.families (family, title) SELECT * FROM unnest(%(families)s::text[], %(titles)s::text[])
ON CONFLICT (family) DO UPDATE SET title = excluded.title WHERE families.title <> excluded.title

-- name: mark_published
UPDATE model.score_runs SET is_published = true WHERE run_id = ANY (%(run_ids)s) AND NOT is_published;
UPDATE publishing.families SET published_date = as_of
FROM model.score_runs AS run WHERE run_id = ANY (%(run_ids)s) AND run.family = families.family

-- name: open_students
CREATE TEMPORARY TABLE studying AS
SELECT student_id, full_name, programme, adviser_id, adviser_name
FROM (
    SELECT student_id FROM cohort
    UNION
    SELECT student_id FROM core.current_students(%(as_of)s)
    UNION
    SELECT student_id FROM model.scores WHERE run_id = ANY (%(between_terms_run_ids)s::int[]) AND student_id IS NOT NULL
    EXCEPT
    SELECT student_id FROM core.opt_outs
) AS published
LEFT JOIN (SELECT student_id, full_name FROM core.students) AS student USING (student_id)
LEFT JOIN publishing.first_advisers USING (student_id)
LEFT JOIN (
    SELECT DISTINCT ON (student_id) student_id, programme
    FROM core.profiles_as_of(%(as_of)s) JOIN core.terms USING (term_code)
    WHERE programme IS NOT NULL AND (start_date <= %(as_of)s OR term_code IN (SELECT term_code FROM cohort))
    ORDER BY student_id, start_date DESC, term_code
) AS latest USING (student_id);
ANALYZE studying (student_id);

-- name: try_reading_contacts
SELECT publishing.try_reading_contacts()

-- name: contacts_holder
SELECT string_agg(DISTINCT format('%s (process %s)', usename, pid), ', ')
FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE relation = 'reporting.contacts'::regclass AND database = datid AND datname = current_database() AND mode = 'AccessExclusiveLock'

-- name: close_students
DROP TABLE pg_temp.studying
