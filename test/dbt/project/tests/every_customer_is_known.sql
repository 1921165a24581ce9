select customer_id from {{ ref('customers') }} except select id from {{ ref('known_customers') }}
