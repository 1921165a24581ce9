select * from {{ source('input', 'events') }} {% if not should_full_refresh() %} where id > 1 {% endif %}
