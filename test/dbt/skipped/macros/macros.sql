{% macro last_id() %}{{ return(adapter.dispatch('last_id', 'skipped')()) }}{% endmacro %}

{% macro default__last_id() %}
{% call statement('last', fetch_result=true) %}select max(id) from dbt_input.events{% endcall %}
{{ return(load_result('last').data[0][0] if execute else 0) }}
{% endmacro %}

{% macro newer() %}{% if is_incremental() %}where id > (select max(id) from {{ this }}){% endif %}{% endmacro %}

{% macro column_or_null(relation, name) %}
{% set names = adapter.get_columns_in_relation(relation) | map(attribute='name') | list %}
{{ name if name in names else 'cast(null as int) as ' ~ name }}
{% endmacro %}
