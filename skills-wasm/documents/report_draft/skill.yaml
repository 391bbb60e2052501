name: report_draft
version: 1.1.0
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
    title: {type: string, minLength: 1, maxLength: 10000, description: The report's title.}
    summary: {type: string, maxLength: 1000000, description: "Opening words, as plain text."}
    findings:
      type: array
      maxItems: 1000000
      description: Each has a title, and may have a severity, location, detail and recommendation.
      items:
        type: object
        additionalProperties: false
        required: [title]
        properties:
          rule: {description: "Not shown; allowed, with line and column, so that scan_secrets' findings fit."}
          line: {description: Not shown.}
          column: {description: Not shown.}
          title: {type: string, maxLength: 10000, description: "What is wrong, in a line."}
          severity: {enum: [critical, high, medium, low, info], default: info, description: How much it matters.}
          location: {type: string, maxLength: 20000, description: "Where it is, such as app.py:3."}
          detail: {type: string, maxLength: 1000000, description: "What was seen, as plain text."}
          recommendation: {type: string, maxLength: 1000000, description: What to do about it. Equal ones become one step.}
    sections:
      type: array
      maxItems: 10000
      description: Each has a heading, and may have a plain-text body and rows, a list of objects shown as a table.
      items:
        type: object
        additionalProperties: false
        required: [heading]
        properties:
          heading: {type: string, maxLength: 10000, description: The section's title.}
          body: {type: string, maxLength: 1000000, description: Plain text; its line breaks are kept.}
          rows: {type: array, maxItems: 1000000, items: {type: object}, description: A table; the objects' keys are its columns.}
    language: {enum: [en, zh], description: Of the fixed headings; by default the title's.}
output_schema:
  markdown: {type: string, required: true}
  overview: {type: string, required: true}
result_summarizer: "Drafted “{{ input.title }}”. {{ output.overview if input.findings }}"
