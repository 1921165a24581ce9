name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
on-run-end: "select 1"
models:
  shop:
    +tags: shop
