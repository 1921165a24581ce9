{% set dates = modules.datetime.date %}
select * from {{ source('input', 'events') }} where at <= '{{ dates.today() }}'
