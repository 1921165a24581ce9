{{ config(materialized='incremental', incremental_strategy='microbatch', unique_key='id',
          event_time='seen_at', batch_size='month', begin='2026-01-15', lookback=1) }}
select id, url, seen_at from {{ source('raw', 'page_views') }} -- a comment at the end
