name: log_error_rank
version: 1.1.0
domain: operations
author: skillet
description: >-
  Ranks the endpoints with the most 5xx server errors in an nginx access log. Gives each one's count, error rate and
  status codes.
  分析 nginx 访问日志，找出 5xx 服务端错误最多的接口，并给出次数、错误率和状态码。
negative_description: Not for application stack traces, or for restarting and configuring servers.
trigger_hint: nginx, access log, 5xx, 500, 502, 503, 504, 访问日志、接口报错、错误率
examples:
  - Which endpoints return the most 500s?
  - Find the URLs that fail most often in this access log
  - What is causing the spike of server errors on our API?
  - 看看日志里哪些接口报错最多
  - 统计一下 nginx 日志中 502 最多的路径
input_schema:
  type: object
  additionalProperties: false
  required: [log]
  properties:
    log: {type: string, maxLength: 16777216, description: "The log's text, from nginx, Apache or another server or proxy, with one request on each line."}
    top: {type: integer, default: 10, minimum: 1, maximum: 100, clamp: true, description: How many endpoints to list.}
    group_ids: {type: boolean, default: true, description: "Count /orders/1 and /orders/2 together, as /orders/:id."}
output_schema:
  requests: {type: integer, required: true}
  server_errors: {type: integer, required: true}
  failing_endpoints: {type: integer, required: true}
  endpoints: {type: array, required: true, description: "Each has method, path, errors, requests, error_rate and statuses."}
  skipped_lines: {type: integer, required: true}
result_summarizer: >-
  {{ output.server_errors }} of {{ output.requests }} requests failed with 5xx.
  {%- for worst in output.endpoints[:1] %} Most: {{ worst.method }} {{ worst.path }}, {{ worst.errors }} of {{ worst.requests }}.{% endfor %}
  {%- if output.skipped_lines %} Lines not read: {{ output.skipped_lines }}, from line {{ output.first_skipped_line }}.{% endif %}
timeout_seconds: 30
limits: {fuel: 20e9, memory: 256MiB}
