name: report_draft
version: 1.0.0
domain: documents
author: skillet
description: >-
  Drafts a Markdown report from findings, notes and tables. Orders the findings by severity, counts them, and
  gathers their recommendations into next steps.
  根据发现的问题、说明和表格数据起草一份 Markdown 报告，按严重程度排序并汇总后续措施。
negative_description: Not for shortening an existing article or text; use text_summarize for that.
trigger_hint: report, write-up, draft, 报告、周报、起草、汇报
examples:
  - Write up these audit findings as a report
  - Turn these results into a document for the team
  - Draft an incident report with a table of the affected services
  - 根据这些检查结果生成一份报告
  - 帮我起草本周的工作周报
  - input: Make a security report with this one finding
    arguments: {title: Security review, findings: [{title: Debug mode is on, severity: high}]}
input_schema:
  type: object
  additionalProperties: false
  required: [title]
  properties:
    title: {type: string, minLength: 1, description: The report's title.}
    summary: {type: string, description: "Opening words, as plain text."}
    findings:
      type: array
      description: Each has a title, and may have a severity, location, detail and recommendation.
      items:
        type: object
        additionalProperties: false
        required: [title]
        properties:
          rule: {description: "Not shown; allowed, with line and column, so that scan_secrets' findings fit."}
          line: {}
          column: {}
          title: {type: string}
          severity: {enum: [critical, high, medium, low, info], default: info}
          location: {type: string}
          detail: {type: string}
          recommendation: {type: string}
    sections:
      type: array
      description: Each has a heading, and may have a plain-text body and rows, a list of objects shown as a table.
      items:
        type: object
        additionalProperties: false
        required: [heading]
        properties:
          heading: {type: string}
          body: {type: string}
          rows: {type: array, items: {type: object}}
    language: {enum: [en, zh], description: Of the fixed headings; by default the title's.}
output_schema:
  markdown: {type: string, required: true}
  overview: {type: string, required: true}
result_summarizer: "Drafted “{{ input.title }}”. {{ output.overview if input.findings }}"
