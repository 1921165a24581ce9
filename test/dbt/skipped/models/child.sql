select * from {{ ref('asks_query') }}
