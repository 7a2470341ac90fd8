-- name: tables
CREATE TABLE gate (id integer PRIMARY KEY, building text NOT NULL);
CREATE TABLE card (
    id bigint PRIMARY KEY, number text NOT NULL, holder text NOT NULL, issued_on date NOT NULL, cancelled_on date
);
-- The gates keep local time.
CREATE TABLE swipe (
    id bigserial, card_number text NOT NULL, gate_id integer NOT NULL, swiped_at timestamp NOT NULL
);
CREATE TABLE loan (id bigserial, card_number text NOT NULL, item integer NOT NULL, lent_at timestamp NOT NULL);

-- name: indexes
ALTER TABLE swipe ADD PRIMARY KEY (id);
ALTER TABLE loan ADD PRIMARY KEY (id);
CREATE INDEX ON swipe (swiped_at);
CREATE INDEX ON loan (lent_at);
