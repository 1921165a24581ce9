select {{ column_or_null(source('input', 'events'), 'id') }}, {{ column_or_null(source('input', 'events'), 'later') }}
from {{ source('input', 'events') }}
