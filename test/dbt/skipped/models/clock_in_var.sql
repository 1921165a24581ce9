select * from {{ source('input', 'events') }} where at <= '{{ var("day") }}'
