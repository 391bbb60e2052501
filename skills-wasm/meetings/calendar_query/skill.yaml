name: calendar_query
version: 1.1.0
domain: meetings
author: skillet
description: >-
  Looks up the meetings and events in the calendar on a day or over several: when they are, and where.
  查询日历中某一天或几天的会议和日程安排，给出时间和地点。
negative_description: Not for the tasks in a meeting's notes; use meeting_action_items for that.
trigger_hint: calendar, schedule, agenda, meeting, 日程、日历、会议安排、有什么会
examples:
  - What is on my calendar tomorrow?
  - When is Thursday's meeting?
  - Am I free on Monday afternoon?
  - 我下周有哪些会议
  - 今天的例会几点开始
  - {input: 看看周三的日程, arguments: {date: 周三}}
input_schema:
  type: object
  additionalProperties: false
  properties:
    date: {type: string, default: today, maxLength: 40, description: "The first day: 2026-03-01, tomorrow, friday, next monday, 明天, 下周五."}
    days: {type: integer, default: 1, minimum: 1, maximum: 366, description: How many days.}
    title: {type: string, maxLength: 200, description: Words that the meeting's title holds.}
    calendar: {type: string, maxLength: 200, description: "One .ics file or folder in the volume `calendars`; by default all of them."}
    timezone: {type: string, maxLength: 64, description: "Such as Asia/Shanghai; by default the calendar's own, or UTC."}
output_schema:
  events: {type: array, required: true, description: "Each has title, start, end, all_day, location, recurring, calendar and uid."}
  unreadable: {type: array, required: true, description: "Events that could not be read, and why."}
result_summarizer: >-
  {{ output.events | length }} found{{ ", first 20 shown" if output.events | length > 20 }} ({{ output.timezone }})
  {%- for event in output.events[:20] %}{{ ":" if loop.first else ";" }} {{ event.start[:16] | replace("T", " ") }} {{ event.title[:60] }}{% endfor %}.
  {% if output.unreadable %}Events that could not be read: {{ output.unreadable | length }}.{% endif %}
timeout_seconds: 20
limits: {fuel: 20e9, memory: 256MiB}
dependencies: {volumes: [calendars]}
