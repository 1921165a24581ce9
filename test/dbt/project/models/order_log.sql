{{ config(materialized='incremental', incremental_strategy='append', unique_key='order_id', unlogged=true) }}
select order_id, status, updated_at, '{{ this }}' as logged_in from {{ ref('stg_orders') }}
{% if is_incremental() %}
where updated_at > (select max(updated_at) from {{ this }})
{% endif %}
