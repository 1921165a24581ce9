-- The bad deploy.
SELECT incr.create_model('customers', 'SELECT customer_id, name FROM raw.customers',
                         unique_key => 'customer_id', config => '{"keep_previous": "2 days"}');
SELECT incr.run_model('customers');
