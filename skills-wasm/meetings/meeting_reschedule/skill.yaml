name: meeting_reschedule
version: 1.1.0
domain: meetings
author: skillet
description: >-
  Moves a meeting in the calendar to another time. With no new time, it suggests free ones and changes nothing.
  Attendees are not told. 把日历中的会议改期或调整时间；不指定新时间时只推荐空闲时段，不做修改。
negative_description: Not for only looking up what is on; use calendar_query for that.
trigger_hint: reschedule, postpone, move meeting, 改期、推迟、改时间、挪到
examples:
  - Push tomorrow's design review to next week
  - Can we move the stand-up to 11?
  - Find another time for Thursday's meeting
  - 把周三的评审会推迟到下周一
  - 明天的会议能不能换个时间
  - {input: 把明天的例会挪到周四下午三点, arguments: {date: 明天, title: 例会, to: "周四 15:00"}}
input_schema:
  type: object
  additionalProperties: false
  required: [date]
  properties:
    date: {type: string, maxLength: 40, description: "The day that the meeting is on now: 2026-03-01, tomorrow, friday, 周五."}
    at: {type: string, maxLength: 8, description: "Its start now, such as 15:00, to tell it from others."}
    to: {type: string, maxLength: 40, description: "Its new start, such as 2026-03-02 15:00, or 15:00 on the same day. Of a series, only this occurrence moves."}
    avoid: {type: array, items: {type: string, maxLength: 40}, maxItems: 366, default: [], description: Days not to suggest.}
    allow_overlap: {type: boolean, default: false, description: Move it even onto another meeting.}
    title: {type: string, maxLength: 200, description: Words that the meeting's title holds.}
    calendar: {type: string, maxLength: 200, description: "One .ics file or folder in the volume `calendars`; by default all of them."}
    timezone: {type: string, maxLength: 64, description: "Such as Asia/Shanghai; by default the calendar's own, or UTC."}
output_schema:
  moved: {type: boolean, required: true}
  meeting: {type: object, required: true}
  suggestions: {type: array, required: true, description: "Free starts on working days, each fit to be given as `to`."}
result_summarizer: >-
  {% if output.moved %}Moved “{{ output.meeting.title }}” from {{ output.moved_from[:16] | replace("T", " ") }} to {{ output.meeting.start[:16] | replace("T", " ") }}
  {%- else %}Nothing was moved. Free times for “{{ output.meeting.title }}”: {{ output.suggestions | join(", ") or "none in two weeks" }}{% endif %}
  ({{ output.timezone }}).{% if output.unreadable %} Events that could not be read, and may overlap: {{ output.unreadable | length }}.{% endif %}
effects: idempotent
timeout_seconds: 20
limits: {fuel: 20e9, memory: 256MiB}
dependencies: {volumes: [calendars]}
fallback:
  - {type: retry, max_attempts: 8}
