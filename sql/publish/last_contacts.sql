-- What the list needs of the contacts. Readers can lock that table, and this copy then stands for the night.
-- A list is read the day after its date, so a contact made on that day counts.

DELETE FROM publishing.last_contacts;
INSERT INTO publishing.last_contacts (student_id, last_contact_date)
SELECT student_id, max(contact_date)
FROM reporting.contacts
WHERE contact_date <= %(as_of)s::date + 1 AND contact_kind <> 'tried'
GROUP BY student_id;
