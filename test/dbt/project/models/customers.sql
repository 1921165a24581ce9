{{ config(materialized='table', unique_key='country', tags=['Nightly', 'core team'],
          meta={'owner': 'bi', 'review': {'every': 'year'}},
          indexes=[{'columns': ['customer_id'], 'unique': true}, {'columns': ['country'], 'type': 'hash'}],
          grants={'select': ['pg_monitor']},
          post_hook=["create index on {{ this }} (name)", "analyze {{ this }}",
                     "select '{{ this.name }}'", {'sql': 'select 2', 'transaction': false}]) }}
select c.id as customer_id, c.name, c.country, coalesce(sum(o.amount), 0) as "Spend"
from {{ source('raw', 'customers') }} c
left join {{ ref('paid_orders') }} o on o.customer_id = c.id
group by 1, 2, 3
