name: data_diff_sampled
version: 1.1.0
domain: data
author: skillet
description: Compares the first 1,000 rows of two queries. It stands in for data_diff_reporter when that has too much to compare.
internal: true
execution:
  steps:
    - name: fetch
      type: parallel
      config:
        steps:
          - name: source
            type: database_query
            config: {conn_ref: source, query: {{ input.source_query }}, params: {{ input.params }}, max_rows: 1000}
          - name: target
            type: database_query
            config: {conn_ref: target, query: {{ input.target_query or input.source_query }}, params: {{ input.params }}, max_rows: 1000}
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
          sample: true
    - name: report
      type: skill
      config:
        skill: report_draft
        arguments:
          title: Data comparison (sample)
          summary: Only the first 1,000 rows of each side were read. A row whose partner may come later counts as not compared.
          sections:
            - {heading: Counts, rows: [{{ steps.match.counts }}]}
            - heading: Differences
              body: {{ steps.match.differences | length }} found{{ ", first 200 shown" if steps.match.differences | length > 200 }}.
              rows: {{ steps.match.differences[:200] }}
  output:
    counts: {{ steps.match.counts }}
    columns_not_compared: {{ steps.match.columns_not_compared }}
    columns_within_tolerance: {{ steps.match.columns_within_tolerance }}
    markdown: {{ steps.report.markdown }}
    differences: {{ steps.match.differences }}
valid_result: output.counts.source_rows + output.counts.target_rows > output.counts.not_compared
result_summarizer: >-
  {{ output.counts.matched }} rows match, {{ output.counts.changed }} differ and {{ output.counts.not_compared }} were not compared.
  {%- if output.counts.only_in_source %} Only in the source: {{ output.counts.only_in_source }}.{% endif %}
  {%- if output.counts.only_in_target %} Only in the target: {{ output.counts.only_in_target }}.{% endif %}
  {%- if output.counts.duplicate_keys %} Keys with more than one row: {{ output.counts.duplicate_keys }}.{% endif %}
  {%- if output.columns_not_compared %} Not compared, being on one side only: {{ output.columns_not_compared | join(", ") }}.{% endif %}
  {%- if output.columns_within_tolerance %} Equal only within the tolerance: {{ output.columns_within_tolerance | join(", ") }}.{% endif %}
timeout_seconds: 60
dependencies: {databases: [source, target]}
