SELECT nspname, relname,
    ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped) AS columns,
    (
        SELECT coalesce(json_agg(
            ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey))
            ORDER BY NOT indisprimary
        ), '[]')
        FROM pg_index WHERE indrelid = class.oid AND indisunique AND indexprs IS NULL AND indpred IS NULL
    ) AS unique_keys
FROM pg_class AS class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname IN ('quarantine', 'core', 'model', 'publishing', 'reporting') AND relkind IN ('r', 'p') AND NOT relispartition
ORDER BY nspname <> 'quarantine', nspname, relname
