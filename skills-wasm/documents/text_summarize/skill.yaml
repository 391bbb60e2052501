name: text_summarize
version: 1.1.0
domain: documents
author: skillet
description: >-
  Summarizes an article, email or document by picking its key sentences. It quotes the text, and never rewrites it.
  从文章、邮件或文档中提取关键句，生成简短摘要。
negative_description: Not for meeting notes or stand-ups; use meeting_action_items for those.
negative_keywords: [meeting, stand-up, standup, 会议, 站会]
trigger_hint: summarize, summarise, summary, TL;DR, gist, key points, 摘要、总结、概括、要点
examples:
  - Give me the gist of this article in three sentences
  - This email is too long, what are the main points?
  - Shorten this document
  - 帮我总结一下这篇文章
  - 这份材料太长了，概括一下主要内容
input_schema:
  type: object
  additionalProperties: false
  required: [text]
  properties:
    text: {type: string, maxLength: 16777216, description: Plain text or Markdown.}
    max_sentences: {type: integer, default: 3, minimum: 1, maximum: 20, clamp: true, description: The summary's length.}
output_schema:
  summary: {type: string, required: true}
  sentences: {type: array, required: true}
  total_sentences: {type: integer, required: true}
result_summarizer: "{{ output.summary }}"
