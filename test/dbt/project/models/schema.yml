sources:
  - name: raw
    schema: dbt_raw
    tables:
      - name: customers
        columns:
          - name: id
            data_tests: [unique]
      - name: orders
      - name: page_views
        config:
          event_time: seen_at

models:
  - name: stg_orders
    columns:
      - name: order_id
        data_tests: [unique]

  - name: customers
    description: One row a customer
    columns:
      - name: customer_id
        description: The shop's own number
        data_tests: [unique, not_null]
      - name: Spend
        quote: true
        description: Of paid orders
        data_tests: [not_negative]
      - name: left_long_ago
        description: A column that the query no longer has
      - name: country
        data_tests:
          - accepted_values:
              arguments:
                values: [GB, US, NL]
              config:
                severity: warn

  - name: orders
    columns:
      - name: order_id
        data_tests: [unique]
      - name: amount
        data_tests:
          - not_negative
          - not_null:
              config:
                where: status = 'paid'
                error_if: ">2"
                warn_if: ">2"
      - name: customer_id
        data_tests:
          - relationships:
              arguments:
                to: ref('known_customers')
                field: id
      - name: status
        data_tests:
          - accepted_values:
              arguments:
                values: [open, paid]

  - name: open_orders
    constraints:
      - type: check
        expression: amount >= 0
    columns:
      - name: order_id
        data_type: integer
        constraints:
          - type: primary_key
      - name: amount
        data_type: numeric
        constraints:
          - type: not_null
