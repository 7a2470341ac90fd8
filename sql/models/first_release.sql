-- name: input_versions
SELECT value::integer FROM model.versions, jsonb_each_text(input_versions) WHERE version_id = %(version_id)s
