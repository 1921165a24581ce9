{{ config(materialized='incremental', unique_key=['day'], schema='marts', alias='Daily Sales',
          pre_hook="select count(*) from {{ ref('stg_orders') }}") }}
select ordered_at::date as day, status, sum(amount) as amount
from {{ ref('stg_orders') }}
{% if is_incremental() %}
where ordered_at >= (select max(day) - 1 from {{ this }})
{% endif %}
group by 1, 2
