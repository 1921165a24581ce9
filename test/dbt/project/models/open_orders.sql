{{ config(materialized='incremental', unique_key='order_id', full_refresh=true, contract={'enforced': true},
          on_schema_change='fail') }}
select order_id, amount from {{ ref('stg_orders') }} where status = 'open'
