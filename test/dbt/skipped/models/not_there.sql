{% if load_relation(source('input', 'absent')) %} select id from {{ source('input', 'absent') }} {% else %} select 0 as id {% endif %}
