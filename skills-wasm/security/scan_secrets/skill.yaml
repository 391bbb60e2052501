name: scan_secrets
version: 1.1.0
domain: security
author: skillet
description: >-
  Finds leaked credentials in source code, config files or logs. Reports API keys, tokens, passwords and
  private keys by line, without repeating them.
  扫描代码、配置或日志中泄露的密钥、令牌、密码和私钥，并给出所在行号。
negative_description: Not for hiding or masking personal data in a text; use text_redact for that.
trigger_hint: secret, credential, API key, leak, hardcoded password, 密钥、泄露、硬编码、凭证
examples:
  - Check this config file for leaked API keys
  - Did I commit any passwords or tokens in this diff?
  - Scan the docs for credentials before we publish them
  - 帮我检查这段代码里有没有硬编码的密码
  - 扫描一下配置文件，看看是否泄露了密钥
  - input: Is there a secret in this line?
    arguments: {text: "DATABASE_URL=postgres://app:${PASSWORD}@db/app", path: .env}
input_schema:
  type: object
  additionalProperties: false
  required: [text]
  properties:
    text: {type: string, maxLength: 16777216, description: The text to scan.}
    path: {type: string, maxLength: 300, description: "The file's name, to show in each location."}
    files:
      type: array
      maxItems: 100000
      description: More texts to scan, each with its path, as read_file gives them.
      items:
        type: object
        required: [text]
        properties:
          text: {type: string, maxLength: 16777216, description: The file's contents.}
          path: {type: string, maxLength: 10000, description: "The file's name, such as config/app.yaml."}
output_schema:
  count: {type: integer, required: true}
  findings: {type: array, required: true, description: "Each has rule, title, severity, line, column, location, detail and recommendation."}
result_summarizer: >-
  {% if output.count %}{{ output.count }} secret{{ "s" if output.count > 1 }} found:
  {% for finding in output.findings[:5] %}{{ finding.title }} at {{ finding.location }}{{ "; " if not loop.last }}{% endfor %}{{ "; and more" if output.count > 5 }}.
  {% else %}No secrets found.{% endif %}
timeout_seconds: 30
limits: {fuel: 20e9, memory: 256MiB}
