-- Nothing here reads outside the reporting schema, so it all works with a reader's own login.

-- name: take_turn
-- Two imports of one sheet at once would each find its contacts new. No step of a night waits for this lock.
SELECT pg_advisory_xact_lock(hashtextextended('studpred contacts', 0))

-- name: add_new
-- The rows of a sheet that share their student and day with no other contact, stored or given. Returns their numbers.
SAVEPOINT contact;
WITH new AS (
    SELECT *
    FROM (
        SELECT *, count(*) OVER (PARTITION BY student_id, contact_date) AS day_count
        FROM json_to_recordset(%(rows)s) AS given (
            number integer, student_id text, contact_date date, contact_kind text, contact_note text, follow_up_date date
        )
    ) AS given
    WHERE day_count = 1
        AND NOT EXISTS (SELECT FROM reporting.contacts WHERE (student_id, contact_date) = (given.student_id, given.contact_date))
), added AS (
    INSERT INTO reporting.contacts (student_id, contact_date, contact_kind, contact_note, follow_up_date)
    SELECT student_id, contact_date, coalesce(contact_kind, 'reached'), nullif(contact_note, ''), follow_up_date
    FROM new ORDER BY number
)
SELECT number FROM new

-- name: record
-- One row of a sheet. A stored contact of the same day and kind is the same one when either note contains the other,
-- so a sheet can be imported again after more has been written in it. `taken` are those of the sheet's other rows.
-- Only rows with no kind can share one, since the first release joined the notes of one day.
SAVEPOINT contact;
WITH same AS (
    SELECT contact_id, strpos(coalesce(contact_note, ''), %(note)s) = 0 AS has_longer_note,
        follow_up_date IS DISTINCT FROM coalesce(%(follow_up_date)s, follow_up_date) AS has_new_date
    FROM reporting.contacts
    WHERE student_id = %(student_id)s AND contact_date = %(date)s
        AND coalesce(contact_kind = %(kind)s, contact_kind <> 'tried')
        AND (strpos(coalesce(contact_note, ''), %(note)s) > 0 OR strpos(%(note)s, coalesce(contact_note, '')) > 0)
        AND (contact_id <> ALL (%(taken)s::bigint[]) OR %(kind)s IS NULL AND strpos(coalesce(contact_note, ''), %(note)s) > 0)
    ORDER BY has_longer_note, has_new_date, abs(length(coalesce(contact_note, '')) - length(%(note)s)), contact_id
    LIMIT 1
), changed AS (
    UPDATE reporting.contacts
    SET contact_note = CASE WHEN has_longer_note THEN %(note)s ELSE contact_note END,
        follow_up_date = coalesce(%(follow_up_date)s, follow_up_date)
    FROM same
    WHERE contacts.contact_id = same.contact_id AND (has_longer_note OR has_new_date)
    RETURNING contacts.contact_id
), added AS (
    -- Also where the stored contact is a colleague's, which this login may not change.
    INSERT INTO reporting.contacts (student_id, contact_date, contact_kind, contact_note, follow_up_date)
    SELECT %(student_id)s, %(date)s, coalesce(%(kind)s, 'reached'), nullif(%(note)s, ''), %(follow_up_date)s
    WHERE NOT EXISTS (SELECT FROM changed) AND NOT EXISTS (SELECT FROM same WHERE NOT has_longer_note AND NOT has_new_date)
    RETURNING contact_id
)
SELECT coalesce(written.contact_id, (SELECT contact_id FROM same)) AS contact_id, written.contact_id IS NOT NULL AS is_written
FROM (SELECT max(contact_id) AS contact_id FROM (TABLE changed UNION ALL TABLE added) AS either) AS written

-- name: keep
RELEASE SAVEPOINT contact

-- name: undo
ROLLBACK TO SAVEPOINT contact;
RELEASE SAVEPOINT contact

-- name: add_to_students
-- The students, with their open follow-up and their latest contacts, one on each line.
SELECT student.*, follow_ups.follow_up_date AS follow_up_due, earlier_contacts
FROM ({students}) AS student
LEFT JOIN ({follow_ups}) AS follow_ups USING (student_id)
LEFT JOIN LATERAL (
    SELECT string_agg(line, E'\n') AS earlier_contacts
    FROM (
        SELECT contact_date || ' ' || contact_kind || coalesce(': ' || left(contact_note, 5000), '') AS line
        FROM reporting.contacts
        WHERE contacts.student_id = student.student_id
        ORDER BY contact_date DESC, contact_kind = 'tried', contact_id DESC
        LIMIT 5
    ) AS latest
) AS written ON true
