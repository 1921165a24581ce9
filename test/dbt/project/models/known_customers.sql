{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id') }}
select id, name from {{ source('raw', 'customers') }}
