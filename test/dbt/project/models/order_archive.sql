{{ config(materialized='incremental', full_refresh=false) }}
select order_id, amount from {{ ref('stg_orders') }}
{% if is_incremental() %}
where order_id > (select max(order_id) from {{ this }})
{% endif %}
