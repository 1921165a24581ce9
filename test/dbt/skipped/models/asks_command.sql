select * from {{ source('input', 'events') }} {% if flags.WHICH not in ('run', 'build') %} limit 1 {% endif %}
