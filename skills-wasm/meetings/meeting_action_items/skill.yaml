name: meeting_action_items
version: 1.1.0
domain: meetings
author: skillet
description: >-
  Sums up meeting notes or a transcript as action items and decisions. Gives each task its owner and due date.
  从会议纪要或会议记录中提取待办事项、负责人、截止时间和决议。
negative_description: Not for scheduling or moving an event in a calendar.
trigger_hint: meeting, minutes, stand-up, standup, to-do, follow-up, 会议、纪要、站会、例会、待办、行动项
examples:
  - What are the action items from today's meeting?
  - Who agreed to do what on the call?
  - Pull the to-dos and deadlines out of these minutes
  - 整理一下这份会议纪要里的待办事项
  - 周会上每个人分到了什么任务
  - input: List the tasks in these notes
    arguments: {notes: "TODO: renew the certificate by Friday"}
input_schema:
  type: object
  additionalProperties: false
  required: [notes]
  properties:
    notes: {type: string, minLength: 1, maxLength: 16777216, description: "The notes, or a transcript with `Name: words` on each line."}
output_schema:
  action_items: {type: array, required: true, description: "Each has task, owner, due and line; owner and due may be null."}
  decisions: {type: array, required: true}
result_summarizer: >-
  {% set tasks = output.action_items | length %}{% set decisions = output.decisions | length -%}
  {{ tasks }} action item{{ "s" if tasks != 1 }} and {{ decisions }} decision{{ "s" if decisions != 1 }}.
