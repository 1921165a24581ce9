{{ dbt.date_spine('day', "date '2020-01-01'", 'current_date') }}
