-- name: insert
INSERT INTO model.versions (
    family, method, is_baseline, as_of, trained_terms, settings, libraries, backtest, card_html,
    payload, payload_sha256
) VALUES (
    %(family)s, %(method)s, %(is_baseline)s, %(as_of)s, %(trained_terms)s::text[], %(settings)s, %(libraries)s,
    %(backtest)s, %(card_html)s, %(payload)s, %(payload_sha256)s
)
RETURNING version_id

-- name: find_same
SELECT max(version_id) FROM model.versions
WHERE family = %(family)s AND as_of <= %(as_of)s AND encode(sha256(payload), 'hex') = %(payload_sha256)s

-- name: read
SELECT version_id, family, is_baseline, as_of, trained_terms, payload, payload_sha256
FROM model.versions WHERE version_id = %(version_id)s

-- name: read_card
SELECT card_html FROM model.versions WHERE version_id = %(version_id)s

-- name: rewrite
UPDATE model.versions SET payload = %(payload)s, payload_sha256 = %(payload_sha256)s
WHERE version_id = %(version_id)s

-- name: find_serving
-- A model trained after the night in hand would know that night's future.
SELECT version_id FROM model.promotions JOIN model.versions USING (version_id)
WHERE family = %(family)s AND rolled_back_at IS NULL AND as_of <= %(as_of)s
ORDER BY effective_date DESC, promotion_id DESC
LIMIT 1

-- name: has_trained
SELECT EXISTS (SELECT FROM model.serving JOIN model.versions USING (family, version_id) WHERE family = %(family)s AND trained_terms <> '{}')

-- name: promote
-- With no date, as by hand, it goes ahead of every earlier promotion.
INSERT INTO model.promotions (version_id, reason, effective_date)
SELECT version_id, %(reason)s, coalesce(%(effective_date)s, greatest(as_of, (
    SELECT max(effective_date) FROM model.promotions JOIN model.versions AS other USING (version_id)
    WHERE other.family = versions.family
)))
FROM model.versions WHERE version_id = %(version_id)s

-- name: roll_back
UPDATE model.promotions SET rolled_back_at = now()
WHERE rolled_back_at IS NULL AND version_id = (SELECT version_id FROM model.serving WHERE family = %(family)s)

-- name: list
SELECT
    versions.family, version_id, versions.method, versions.as_of, versions.backtest,
    serving.version_id IS NOT NULL AS is_serving, coalesce(serving.reason, versions.backtest ->> 'verdict') AS reason
FROM model.versions LEFT JOIN model.serving USING (version_id)
ORDER BY versions.family, version_id
