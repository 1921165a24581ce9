{{ config(materialized='incremental') }}
select * from {{ source('input', 'events') }} {{ newer() }}
