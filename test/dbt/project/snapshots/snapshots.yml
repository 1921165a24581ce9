snapshots:
  - name: customer_versions
    relation: source('raw', 'customers')
    description: Each state of a customer
    config:
      unique_key: id
      strategy: timestamp
      updated_at: updated_at
      dbt_valid_to_current: "'9999-12-31'::timestamp"
      snapshot_meta_column_names:
        dbt_valid_from: since
    columns:
      - name: id
        data_tests:
          - not_null
