name: text_redact
version: 1.1.0
domain: security
author: skillet
description: >-
  Hides personal and sensitive data in a text, so that it can be shared. Replaces emails, phone numbers, ID and
  card numbers, IP addresses and secrets, and any names you list.
  对文本脱敏：隐藏邮箱、手机号、身份证号、银行卡号、IP 地址和密钥等个人敏感信息。
negative_description: Not for locating leaked credentials in source code; use scan_secrets for that.
trigger_hint: redact, anonymize, mask, PII, privacy, 脱敏、打码、匿名、隐私
examples:
  - Remove the personal information from this support ticket
  - Mask the emails and phone numbers before I forward this
  - Anonymize this chat transcript
  - Redact the contract before it is filed
  - 把这段话里的手机号和身份证号打码
  - 这份客户记录要发给外部，先做脱敏
  - input: Hide the customer's name and address for contact
    arguments: {text: Write to Dana at dana@example.com, terms: [Dana]}
input_schema:
  type: object
  additionalProperties: false
  required: [text]
  properties:
    text: {type: string, maxLength: 16777216, description: The text to redact.}
    kinds:
      type: array
      minItems: 1
      maxItems: 100
      items: {enum: [email, phone, national_id, card, iban, ip, secret]}
      description: What to hide; by default all of email, phone, national_id, card, iban, ip and secret.
    terms:
      type: array
      maxItems: 100
      items: {type: string, maxLength: 200}
      description: Names and other words to hide as well. Names are not found by themselves.
    style: {enum: [label, mask], default: label, description: "label writes [EMAIL_1]; mask writes asterisks."}
output_schema:
  text: {type: string, required: true}
  count: {type: integer, required: true}
  counts: {type: object, required: true}
result_summarizer: >-
  {% if output.count %}Hid {% for kind, count in output.counts | items %}{{ count }} {{ kind }}{{ ", " if not loop.last }}{% endfor %}.
  {% else %}Found nothing to hide.{% endif %}
timeout_seconds: 30
limits: {fuel: 20e9, memory: 256MiB}
