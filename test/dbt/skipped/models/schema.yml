sources:
  - name: input
    schema: dbt_input
    tables:
      - name: events
        config:
          event_time: at
      - name: absent

models:
  - name: kept_tested
    columns:
      - name: id
        data_tests:
          - relationships:
              name: to_disabled
              arguments: {to: "ref('disabled')", field: id}
          - relationships:
              name: to_skipped
              arguments: {to: "ref('not_there')", field: id}
          - relationships:
              name: to_skipped_later
              arguments: {to: "ref('trimmed_by_project')", field: id}
          - accepted_values:
              name: rendered_values
              arguments: {values: ["{{ 1 }}", 2, 3, 4, 5, 6, 7]}
      - name: kind
        data_tests:
          - unique:
              name: two_values_repeat
              config: {error_if: ">2"}
          - accepted_values:
              name: one_value_is_bad
              arguments: {values: [a]}
              config: {error_if: ">1", warn_if: ">1"}
