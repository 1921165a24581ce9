{% snapshot customer_names %}
{{ config(unique_key='id', strategy='check', check_cols=['name'], hard_deletes='new_record') }}
select id, name, country from {{ source('raw', 'customers') }}
{% endsnapshot %}
