{{ config(materialized='incremental', incremental_strategy='merge', unique_key='order_id',
          merge_exclude_columns=['amount'], on_schema_change='append_new_columns',
          incremental_predicates=["DBT_INTERNAL_DEST.ordered_at >= '2026-01-01'"]) }}
select * from {{ ref('stg_orders') }}
{% if is_incremental() %}
where updated_at > (select max(updated_at) from {{ this }})
{% endif %}
