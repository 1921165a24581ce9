{% if load_relation(source('input', 'events')) %} select id from {{ source('input', 'events') }} {% else %} select 0 as id {% endif %}
