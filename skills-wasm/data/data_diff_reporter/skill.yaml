name: data_diff_reporter
version: 1.1.0
domain: data
author: skillet
description: >-
  Compares the rows of two databases, matches them by a key, and reports what is missing or different. For
  reconciling accounts and checking a migration or a sync.
  比对两个数据库的数据，按主键匹配并生成差异报告，用于对账、数据迁移和同步校验。
negative_description: Not for comparing texts or source code.
trigger_hint: reconcile, data diff, mismatch, 对账、数据比对、差异、不一致
examples:
  - Do the orders in the warehouse match those in production?
  - Reconcile yesterday's payments between the two systems
  - 核对两个库里的订单金额是否一致
  - 迁移之后帮我比对一下新旧表的数据
  - input: Compare the invoices by id, to within a cent
    arguments: {source_query: "select id, total from invoices order by id", key: [id], tolerance: 0.01}
input_schema:
  type: object
  additionalProperties: false
  required: [source_query, key]
  properties:
    source_query: {type: string, maxLength: 20000, description: "A SELECT on the database `source`. Order it by the key, so that a sample is of use."}
    target_query: {type: string, maxLength: 20000, description: "A SELECT on the database `target`, with the same column names; by default the same one."}
    params: {type: array, maxItems: 10000, default: [], description: "The values of $1, $2 and so on, in both queries."}
    key: {type: array, items: {type: string}, minItems: 1, maxItems: 100, description: The columns that identify a row.}
    tolerance: {type: number, minimum: 0, maximum: 1000000000000000, default: 0, description: Numbers that differ by this much or less count as equal. Texts and booleans must be the same.}
execution:
  steps:
    - name: fetch
      type: parallel
      config:
        steps:
          - name: source
            type: database_query
            config: {conn_ref: source, query: {{ input.source_query }}, params: {{ input.params }}, max_rows: 20000}
          - name: target
            type: database_query
            config: {conn_ref: target, query: {{ input.target_query or input.source_query }}, params: {{ input.params }}, max_rows: 20000}
    - name: normalise
      type: skill
      config: {skill: rows_normalise, arguments: {{ steps.fetch }}}
    - name: match
      type: skill
      config:
        skill: rows_match
        arguments:
          source: {{ steps.normalise.source }}
          target: {{ steps.normalise.target }}
          key: {{ input.key }}
          tolerance: {{ input.tolerance }}
    - name: report
      type: render_template
      config: {template: report.md.j2}
  output:
    counts: {{ steps.match.counts }}
    columns_not_compared: {{ steps.match.columns_not_compared }}
    columns_within_tolerance: {{ steps.match.columns_within_tolerance }}
    markdown: {{ steps.report }}
    differences: {{ steps.match.differences }}
valid_result: output.counts.source_rows + output.counts.target_rows > 0
result_summarizer: >-
  {% set n = output.counts %}{{ n.matched }} rows match, {{ n.changed }} differ, {{ n.only_in_source }} are only in the source and
  {{ n.only_in_target }} only in the target.{% if n.duplicate_keys %} Keys with more than one row: {{ n.duplicate_keys }}.{% endif %}
  {%- if output.columns_not_compared %} Not compared, being on one side only: {{ output.columns_not_compared | join(", ") }}.{% endif %}
  {%- if output.columns_within_tolerance %} Equal only within the tolerance: {{ output.columns_within_tolerance | join(", ") }}.{% endif %}
timeout_seconds: 120
dependencies: {databases: [source, target]}
fallback:
  - {type: retry, max_attempts: 2, on_error: [database_unavailable]}
  - type: degrade
    action: data_diff_sampled
    message: A sample of the first 1,000 rows of each side, not a full comparison.
    on_error: [skill_failed, timeout, output_too_large, memory_limit, fuel_exhausted]
  - {type: human, on_error: [database_unavailable, timeout]}
