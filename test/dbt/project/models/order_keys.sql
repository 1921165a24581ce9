{{ config(materialized='incremental', unique_key="order_id || '-' || status") }}
select order_id, status from {{ ref('stg_orders') }}
