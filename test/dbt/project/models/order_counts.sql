{{ config(materialized='materialized_view', on_configuration_change='continue') }}
select status, count(*) as orders
from {{ ref('orders') }} group by 1
