select * from {{ source('input', 'events') }}
