-- name: tables
CREATE TABLE question (id integer PRIMARY KEY, code text NOT NULL);
-- An anonymous response has no respondent.
CREATE TABLE response (id bigint PRIMARY KEY, term text, course text, respondent text, submitted_at timestamp NOT NULL);
CREATE TABLE answer (response_id bigint NOT NULL, question_id integer NOT NULL, value smallint NOT NULL);

-- name: indexes
ALTER TABLE answer ADD PRIMARY KEY (response_id, question_id);
