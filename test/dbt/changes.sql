-- What happens to the sources between two runs: new, changed, late and purged rows.
UPDATE dbt_raw.customers SET country = 'FR', updated_at = '2026-02-01' WHERE id = 1;
UPDATE dbt_raw.customers SET name = 'Grace H.' WHERE id = 2;
DELETE FROM dbt_raw.customers WHERE id = 3;
INSERT INTO dbt_raw.customers VALUES (4, 'Barbara', 'US', '2026-02-02');

DELETE FROM dbt_raw.orders WHERE id IN (1, 2);
UPDATE dbt_raw.orders SET status = 'paid', amount = 13, updated_at = '2026-01-13 08:00' WHERE id = 3;
INSERT INTO dbt_raw.orders VALUES
    (5, 4, 'open', 70, '2026-01-13 11:00', '2026-01-13 11:00'),
    (6, 1, 'paid', 5, '2026-01-09 11:00', '2026-01-09 11:00');

DELETE FROM dbt_raw.page_views WHERE id = 3;
UPDATE dbt_raw.page_views SET url = '/edited' WHERE id IN (2, 4);
INSERT INTO dbt_raw.page_views VALUES
    (5, '/late', '2026-01-03 10:00+00'), (6, '/new', date_trunc('day', now(), 'UTC'));
