name: meeting_weather_check
version: 1.1.0
domain: meetings
author: skillet
description: >-
  Advises whether a meeting should be moved because of rain, from the forecast and the calendar together, and suggests dry days.
  It moves nothing. 结合天气预报和日历，判断会议是否需要因下雨而改期，并推荐不下雨的时间。
negative_description: Not for the forecast alone, or for moving a meeting to a known time.
examples:
  - If the weather turns bad, do we have to postpone the offsite?
  - 要是那天下雨，户外的会是不是得改期
input_schema:
  type: object
  additionalProperties: false
  required: [city, date]
  properties:
    city: {type: string, minLength: 2, maxLength: 100, description: "In Chinese, pinyin or English: 北京, beijing, or Springfield, Illinois."}
    date: {type: string, maxLength: 40, description: "The meeting's day: 2026-03-01, friday, 周五."}
    language: {enum: [en, zh], default: en, description: Of the answer.}
    title: {type: string, maxLength: 200, description: Words that the meeting's title holds.}
    calendar: {type: string, maxLength: 200, description: "One .ics file or folder in the volume `calendars`; by default all of them."}
    timezone: {type: string, maxLength: 64, description: "Such as Asia/Shanghai; by default the calendar's own, or UTC."}
execution:
  steps:
    - name: look
      type: parallel
      config:
        steps:
          - name: weather
            type: skill
            config: {skill: weather_query, arguments: {city: {{ input.city }}, forecast_days: 16}}
          - name: agenda
            type: skill
            config:
              skill: calendar_query
              arguments: {date: {{ input.date }}, title: {{ input.title }}, calendar: {{ input.calendar }}, timezone: {{ input.timezone }}}
    - name: decide
      type: choice
      config:
        cases:
          - when: >-
              steps.agenda.events | rejectattr("all_day") | list
              and steps.weather.days | selectattr("date", "eq", steps.agenda.date) | selectattr("rain") | list
            steps:
              - name: options
                type: skill
                config:
                  skill: meeting_reschedule
                  arguments:
                    date: {{ steps.agenda.date }}
                    title: {{ input.title }}
                    calendar: {{ input.calendar }}
                    timezone: {{ input.timezone }}
                    avoid: {{ steps.weather.days | selectattr("rain") | map(attribute="date") }}
    - name: answer
      type: render_template
      config: {template: answer.txt.j2}
  output:
    answer: {{ steps.answer }}
    should_move: >-
      {{ steps.options is defined or (input.title and steps.agenda.events
      and steps.weather.days | selectattr("date", "eq", steps.agenda.date) | selectattr("rain") | list) | bool }}
    suggestions: {{ steps.options.suggestions or [] }}
    tomorrow: {{ steps.weather.days[1] }}
    meeting_day: {{ steps.weather.days | selectattr("date", "eq", steps.agenda.date) | first }}
    events: {{ steps.agenda.events }}
result_summarizer: "{{ output.answer }}"
timeout_seconds: 60
