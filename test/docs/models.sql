-- The project file of the manual.
SELECT incr.create_model('fct_orders', 'SELECT * FROM raw.orders', event_time => 'ordered_at');
SELECT incr.create_model('customers', $$
    SELECT c.customer_id, c.name, count(o.order_id) AS orders, sum(o.amount) AS spend
    FROM raw.customers c LEFT JOIN fct_orders o USING (customer_id)
    GROUP BY 1, 2 $$,
    unique_key => 'customer_id');
