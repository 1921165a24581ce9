select * from {{ source('input', 'events') }} where id <= {{ run_query('select max(id) from dbt_input.events')[0][0] if execute else 0 }}
