{{ config(materialized='materialized_view', on_configuration_change='continue') }}
select status, count(*) as orders, '{{ run_started_at.year > 2000 }}' as this_century
from {{ ref('orders') }} group by 1
