\cd ../dbt
\i sources.sql
