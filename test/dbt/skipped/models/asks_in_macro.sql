select * from {{ source('input', 'events') }} where id <= {{ last_id() }}
