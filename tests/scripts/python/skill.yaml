name: in_python
version: 1.0.0
description: Does what its action says, with Python's usual libraries.
effects: idempotent
timeout_seconds: 60
fallback: [{type: retry, backoff_seconds: 0.01}]
dependencies: {http: [https://shop.example], secrets: [SHOP_TOKEN], volumes: [notes]}
input_schema:
  action: {type: string, required: true}
  url: {type: string}
  doc: {type: string, format: file}
