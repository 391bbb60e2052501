name: read_file
version: 1.1.0
domain: documents
author: skillet
description: >-
  Reads a text file, or every text file in a folder, from the shared files, and returns the contents.
  读取共享目录中的某个文本文件或整个文件夹，返回文件内容。
negative_description: Not for checking files for leaked keys; use audit_security_report for that.
trigger_hint: open file, read file, file contents, 读取文件、打开文件、文件内容
examples:
  - Show me what is in config/app.yaml
  - Open the README
  - 把 docs 目录下的文件读出来
  - {input: 打开 notes.txt 看看, arguments: {path: notes.txt}}
input_schema:
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path: {type: string, maxLength: 1000, description: "A file or folder inside the volume `files`; . for all of it."}
    max_bytes: {type: integer, default: 4194304, minimum: 1, maximum: 8388608, clamp: true, description: The most to read in all. Files past it are listed as skipped.}
output_schema:
  files: {type: array, required: true, description: "Each has path and text, and a warning if it is not in UTF-8."}
  skipped: {type: array, required: true, description: Each has path and why.}
result_summarizer: >-
  {% if output.files | length == 1 and not output.skipped %}{% set file = output.files[0] %}{{ file.path }}, {{ output.bytes }} bytes.
  {{ file.warning ~ " " if file.warning }}{{ "It starts" if file.text | length > 1200 else "It says" }}: {{ file.text[:1200] }}
  {% else %}{{ output.files | length }} found{{ ", first 20 shown" if output.files | length > 20 }}{{ ": " if output.files }}{{ output.files[:20] | map(attribute="path") | join(", ") }}.
  {{ output.skipped | length }} skipped.{% endif %}
timeout_seconds: 30
limits: {fuel: 10e9, memory: 256MiB}
dependencies: {volumes: [files]}
