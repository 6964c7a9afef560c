-- After, on each device: gatord-py run --tag device=NAME -o capture -- ./app
--                        gatord-py export capture --to parquet -o fleet/NAME.parquet
SELECT tag_device AS device, layer, median(duration_ns) / 1e6 AS median_ms, count(*) AS executions
FROM read_parquet('fleet/*.parquet', union_by_name = true)
WHERE inference > 1  -- leaves out each first inference, and the rows of the counters' files
GROUP BY ALL
ORDER BY median_ms DESC;
