-- The two systems of docs/sources.md. Everyone in them is invented.
SELECT setseed(0.5);
CREATE SCHEMA sis;
CREATE TABLE sis.period (period_id integer, first_day timestamp, last_day timestamp);
INSERT INTO sis.period VALUES
    (202410, '2024-01-16', '2024-05-10'), (202430, '2024-08-26', '2024-12-13'), (202510, '2025-01-13', '2025-05-09');
CREATE TABLE sis.section AS
SELECT row_number() OVER () AS section_key, period_id, subject::char(4), 101 AS number, half,
    'Introduction to ' || subject AS title, 3::numeric(3, 1) AS hours
FROM sis.period, unnest('{ART,BIOL,MATH}'::text[]) AS subject, generate_series(0, 1) AS half;
CREATE TABLE sis.person AS
SELECT n AS person_key, lpad(n::text, 6, '0')::char(9) AS campus_id, 'Person ' || n AS name,
    'adviser' || n % 4 AS adviser_login, random() AS ability
FROM generate_series(1, 200) AS n;
CREATE TABLE sis.seat AS
SELECT section_key, person_key, (first_day - interval '20 days')::timestamptz AS added_at,
    CASE WHEN luck < 0.03 THEN first_day::timestamptz + interval '40 days' END AS dropped_at,
    CASE WHEN period_id < 202510 THEN
        CASE WHEN luck < 0.03 THEN 'W' ELSE ('{F,C,B,A}'::char(2)[])[1 + floor(2 * (ability + luck))] END
    END AS letter,
    CASE WHEN period_id < 202510 THEN last_day + interval '6 days' END AS posted_at
FROM (
    SELECT *, random() AS luck FROM sis.section JOIN sis.period USING (period_id) JOIN sis.person ON person_key % 2 = half
) AS taken;

CREATE SCHEMA doors;
CREATE TABLE doors.badge AS
SELECT 9000 + person_key AS badge_no, campus_id::text AS owner, date '2023-08-01' AS issued FROM sis.person;
CREATE TABLE doors.read AS
SELECT row_number() OVER (ORDER BY day) AS seq, extract(epoch FROM day + interval '18 hours')::integer AS epoch,
    9000 + person_key AS badge_no, ('{LIB-1,RES-4,GYM}'::text[])[1 + floor(3 * random())] AS reader
FROM generate_series(timestamp '2024-08-26', '2025-03-12', '1 day') AS day, sis.person
WHERE random() + 0 * extract(day FROM day) < ability / 2 AND day < '2025-03-10';
