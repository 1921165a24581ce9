{{ config(materialized='view', tags=['staging']) }}
select id as order_id, customer_id, status, amount, ordered_at, updated_at
from {{ source('raw', 'orders') }}
