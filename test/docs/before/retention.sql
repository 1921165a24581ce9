SELECT incr.create_model('daily_sales',
    'SELECT ordered_at::date AS day, sum(amount) AS amount FROM raw.orders GROUP BY 1',
    event_time => 'day');
SELECT incr.run_model('daily_sales');
