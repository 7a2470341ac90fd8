SELECT
    'cards' AS id_system, number AS external_id, holder AS student_id,
    issued_on AS valid_from, cancelled_on - 1 AS valid_until
FROM card
