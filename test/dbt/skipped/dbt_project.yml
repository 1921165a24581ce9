name: skipped
profile: shop
flags:
  send_anonymous_usage_stats: false
on-run-end: "delete from {{ target.schema }}.trimmed_by_project where id = 1"
vars:
  day: "{{ run_started_at.strftime('%Y-%m-%d') }}"
  least: 2
models:
  skipped:
    +materialized: table
