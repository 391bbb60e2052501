name: audit_security_report
version: 1.1.0
domain: security
author: skillet
description: >-
  Audits a whole folder or repository in the shared files for leaked credentials, and writes the security audit as a report.
  对共享目录中的整个文件夹或代码仓库做安全审计，检查泄露的密钥并生成审计报告。
negative_description: Not for one pasted text or snippet; use scan_secrets for that.
trigger_hint: security audit, audit report, 安全审计、审计报告
examples:
  - Audit the backend folder and give me a report
  - Run a security audit of the whole repository
  - 审计一下这个项目目录，出一份安全报告
  - {input: 对 services 目录做安全审计, arguments: {path: services, language: zh}}
input_schema:
  type: object
  additionalProperties: false
  properties:
    path: {type: string, default: ., maxLength: 1000, description: A folder inside the volume `files`.}
    language: {enum: [en, zh], default: en, description: Of the report's headings.}
execution:
  steps:
    - name: read
      type: skill
      config:
        skill: read_file
        arguments: {path: {{ input.path }}, max_bytes: 8388608}
    - name: scan
      type: skill
      config:
        skill: scan_secrets
        arguments: {text: "", files: {{ steps.read.files }}}
    - name: report
      type: skill
      config:
        skill: report_draft
        arguments:
          title: {{ "安全审计：" if input.language == "zh" else "Security audit: " }}{{ input.path }}
          language: {{ input.language }}
          summary: >-
            {% set read, skipped = steps.read.files | length, steps.read.skipped | length %}
            {%- if input.language == "zh" %}已扫描 {{ read }} 个文件，跳过 {{ skipped }} 个。
            {%- else %}Files scanned: {{ read }}. Skipped: {{ skipped }}.{% endif %}
            {%- set lossy = steps.read.files | selectattr("warning", "defined") | map(attribute="path") | list %}
            {%- if lossy %}{{ "以下文件不是 UTF-8，只扫描了其中的 ASCII 文本：" if input.language == "zh" else " Not in UTF-8, so only their ASCII text was scanned: " }}
            {{- lossy[:20] | join(", ") }}{{ ", …" if lossy | length > 20 else "" }}{% endif %}
          findings: {{ steps.scan.findings }}
          sections: {{ [{"heading": "未扫描" if input.language == "zh" else "Not scanned", "rows": steps.read.skipped}] if steps.read.skipped else [] }}
  output:
    files: {{ steps.read.files | length }}
    skipped: {{ steps.read.skipped | length }}
    count: {{ steps.scan.count }}
    overview: {{ steps.report.overview }}
    markdown: {{ steps.report.markdown }}
    findings: {{ steps.scan.findings }}
valid_result: output.files > 0
result_summarizer: "Files scanned: {{ output.files }}. Skipped: {{ output.skipped }}. {{ output.overview }}"
timeout_seconds: 90
