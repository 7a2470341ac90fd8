SELECT swipe.id AS event_id, card_number AS student_id, building AS place, swiped_at AS occurred_at
FROM swipe JOIN gate ON gate.id = swipe.gate_id
WHERE building IN ('library', 'dormitory')
