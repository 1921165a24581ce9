{{ dbt.date_spine('day', "date '2020-01-01'", "date '2020-01-11'") }}
