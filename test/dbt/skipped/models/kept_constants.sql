-- No run_query here, nor run_started_at. {# {{ run_query('select 1') }} #}
{% set note = 'flags.WHICH }} invocation_id' %}
select *, '{% raw %}{{ run_started_at }}{% endraw %}' as template from {{ source('input', 'events') }}
where at >= '{{ modules.datetime.date(2020, 1, 2) }}' and id >= {{ var('least') }}
