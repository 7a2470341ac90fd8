-- name: staff
-- Everyone who looks after a current student by name. An adviser who is in no staff row has no address.
-- Looking a few days back keeps a change of weekday from sending two lists in a row.
SELECT staff_id, (SELECT max(btrim(email)) FROM core.staff WHERE staff.staff_id = named.staff_id) AS email,
    ARRAY(
        SELECT channel FROM publishing.deliveries
        WHERE deliveries.staff_id = named.staff_id AND due_date > %(due_date)s::date - 4
    ) AS delivered
FROM (
    SELECT DISTINCT staff_id FROM publishing.caseloads JOIN reporting.student_overview USING (student_id)
    WHERE role <> 'lecturer'
) AS named
ORDER BY staff_id

-- name: past_folders
SELECT DISTINCT staff_id FROM publishing.deliveries WHERE channel = 'folder'

-- name: record
INSERT INTO publishing.deliveries (due_date, channel, staff_id) VALUES (%(due_date)s, %(channel)s, %(staff_id)s)

-- name: forget
DELETE FROM publishing.deliveries WHERE (due_date, channel, staff_id) = (%(due_date)s, %(channel)s, %(staff_id)s)

-- name: forget_folder
DELETE FROM publishing.deliveries WHERE channel = 'folder' AND staff_id = %(staff_id)s
