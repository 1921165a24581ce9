{{ config(materialized='ephemeral') }}
select *, '{{ invocation_id }}' as loaded_by from {{ source('input', 'events') }}
