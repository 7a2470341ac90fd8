SELECT id AS event_id, card_number AS student_id, lent_at AS occurred_at FROM loan
