-- name: stage
CREATE TEMPORARY TABLE new_contacts ON COMMIT DROP AS
SELECT student_id, contact_date, contact_note, position
FROM unnest(%(student_ids)s::text[], %(dates)s::date[], %(notes)s::text[])
    WITH ORDINALITY AS given (id, contact_date, contact_note, position)
LEFT JOIN core.students ON student_id = id;

SELECT
    count(*) FILTER (WHERE student_id IS NULL) AS unknown_count,
    -- Some campuses are a day ahead of the server.
    count(*) FILTER (WHERE contact_date > current_date + 1) AS future_count
FROM new_contacts

-- name: merge
INSERT INTO reporting.contacts AS contact (student_id, contact_date, contact_note)
SELECT student_id, contact_date, string_agg(contact_note, E'\n' ORDER BY position)
FROM new_contacts
GROUP BY student_id, contact_date
ON CONFLICT (student_id, contact_date) DO UPDATE
-- A second note on the same day joins the first, so that no import loses what an adviser wrote.
SET contact_note = concat_ws(E'\n', contact.contact_note, excluded.contact_note)
WHERE strpos(coalesce(contact.contact_note, ''), excluded.contact_note) = 0
