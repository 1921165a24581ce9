{% snapshot order_states %}
{{ config(unique_key='order_id', strategy='check', check_cols='all', invalidate_hard_deletes=true) }}
select order_id, status from {{ ref('stg_orders') }}
{% endsnapshot %}
