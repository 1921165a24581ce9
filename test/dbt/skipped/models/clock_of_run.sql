select * from {{ source('input', 'events') }} where at <= '{{ run_started_at }}'
