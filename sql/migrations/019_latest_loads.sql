-- A dataset that a source no longer supplies has no latest load, or it would look out of date for ever.
-- Each run of a source lists all its datasets as it starts, even if it then fails.

CREATE OR REPLACE VIEW reporting.data_quality WITH (security_barrier) AS
SELECT
    source, dataset, as_of, status,
    load_id = max(load_id) OVER feed AND (is_import OR started_at = max(started_at) OVER (PARTITION BY source, is_import))
        AS is_latest,
    max(as_of) FILTER (WHERE status = 'loaded') OVER (feed ORDER BY load_id) AS last_good_date,
    rows_read, rows_merged, rows_quarantined AS rows_rejected, rows_filtered, message, is_import, started_at
FROM core.loads
WINDOW feed AS (PARTITION BY source, dataset);

COMMENT ON COLUMN reporting.data_quality.is_latest IS
    'True for the newest run of this dataset from this source, unless the source has since stopped supplying it.';
