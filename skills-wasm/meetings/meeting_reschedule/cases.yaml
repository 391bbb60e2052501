given:
  now: 2026-03-04T09:00:00+08:00 # A Wednesday
  files:
    calendars/team.ics: |
      BEGIN:VCALENDAR
      X-WR-TIMEZONE:Asia/Shanghai
      BEGIN:VEVENT
      UID:design@example.com
      SUMMARY:Design review
      ATTENDEE:mailto:mira@example.com
      SEQUENCE:2
      DTSTART;TZID=Asia/Shanghai:20260305T140000
      DTEND;TZID=Asia/Shanghai:20260305T150000
      BEGIN:VALARM
      TRIGGER:-PT10M
      END:VALARM
      END:VEVENT
      BEGIN:VEVENT
      UID:budget@example.com
      SUMMARY:预算评审会
      DTSTART:20260305T021500Z
      DURATION:PT45M
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Interview
      DTSTART:20260306T140000
      DTEND:20260306T153000
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Focus time
      TRANSP:TRANSPARENT
      DTSTART:20260309T130000
      DTEND:20260309T170000
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Anniversary
      DTSTART;VALUE=DATE:20260310
      END:VEVENT
      BEGIN:VEVENT
      UID:weekly@example.com
      SUMMARY:例会
      DTSTART;TZID=Asia/Shanghai:20260225T110000
      DURATION:PT30M
      RRULE:FREQ=WEEKLY
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Overseas call
      DTSTART;TZID=America/New_York:20260302T090000
      DURATION:PT1H
      END:VEVENT
      END:VCALENDAR
cases:
  - name: moves a meeting to another day, and keeps its length
    arguments: &move {date: tomorrow, title: design, to: 2026-03-12 16:00}
    expect:
      output: {moved: true, moved_from: 2026-03-05T14:00:00+08:00, meeting: {start: 2026-03-12T16:00:00+08:00, end: 2026-03-12T17:00:00+08:00}, suggestions: []}
      summary: "Moved “Design review” from 2026-03-05 14:00 to 2026-03-12 16:00 (Asia/Shanghai)."
  - name: writes the new times in place of the old, and counts the revision
    arguments: *move
    expect:
      that:
        - "'DTSTART;TZID=Asia/Shanghai:20260312T160000' in files['calendars/team.ics']"
        - "'DTEND;TZID=Asia/Shanghai:20260312T170000' in files['calendars/team.ics']"
        - "'20260305T140000' not in files['calendars/team.ics']"
        - "'SEQUENCE:3' in files['calendars/team.ics'] and 'DTSTAMP:20260304T0100' in files['calendars/team.ics']"
  - name: keeps the attendees, the alarm and the other events, and leaves no lock
    arguments: *move
    expect:
      that:
        - "'ATTENDEE:mailto:mira@example.com' in files['calendars/team.ics'] and 'TRIGGER:-PT10M' in files['calendars/team.ics']"
        - "files['calendars/team.ics'] | split('BEGIN:VEVENT') | length == 8"
        - "files | list == ['calendars/team.ics']"
  - name: a time alone is on the meeting's own day, and may overlap its old place
    arguments: {date: thursday, title: design, to: "14:30"}
    expect: {output: {meeting: {start: 2026-03-05T14:30:00+08:00, end: 2026-03-05T15:30:00+08:00}}}
  - name: reads Chinese days and a full-width colon
    arguments: {date: 明天, title: 预算, to: 下周一 9：30}
    expect: {output: {meeting: {title: 预算评审会, start: 2026-03-09T09:30:00+08:00, end: 2026-03-09T10:15:00+08:00}}}
  - name: picks a meeting by its start, and keeps it in UTC in the file
    arguments: {date: 2026-03-05, at: "10:15", to: 2026-03-06T09:00}
    expect: {output: {meeting: {uid: budget@example.com}}, that: "'DTSTART:20260306T010000Z' in files['calendars/team.ics'] and 'PT45M' not in files['calendars/team.ics']"}
  - name: needs no title for a day's only meeting
    arguments: {date: friday, to: "16:00"}
    expect: {output: {meeting: {title: Interview, end: 2026-03-06T17:30:00+08:00}}}
  - name: moves one occurrence of a series, and keeps the rule
    arguments: {date: 下周三, title: 例会, to: 下周四 15:00}
    expect:
      output: {moved_from: 2026-03-11T11:00:00+08:00, meeting: {start: 2026-03-12T15:00:00+08:00, recurring: true}}
      that:
        - "'RECURRENCE-ID;TZID=Asia/Shanghai:20260311T110000' in files['calendars/team.ics']"
        - "'DTSTART;TZID=Asia/Shanghai:20260225T110000' in files['calendars/team.ics']"
        - "files['calendars/team.ics'] | split('RRULE') | length == 2"
  - name: reads both times in the zone that is asked for
    arguments: {date: 2026-03-05, at: "06:00", to: "08:00", timezone: Europe/London}
    expect: {output: {meeting: {start: 2026-03-05T08:00:00+00:00}}, that: "'DTSTART;TZID=Asia/Shanghai:20260305T160000' in files['calendars/team.ics']"}
  - name: writes a time in the event's zone after that has gone to summer time
    tier: edge
    arguments: {date: 2026-03-02, to: 2026-03-09 22:00}
    expect: {that: "'DTSTART;TZID=America/New_York:20260309T100000' in files['calendars/team.ics']"}
  - name: may start just as another meeting ends
    tier: edge
    arguments: {<<: *move, to: friday 15:30}
    expect: {output: {moved: true, meeting: {start: 2026-03-06T15:30:00+08:00}}}
  - name: overlaps another meeting when that is allowed
    arguments: {<<: *move, to: friday 14:00, allow_overlap: true}
    expect: {output: {moved: true, meeting: {start: 2026-03-06T14:00:00+08:00}}}
  - name: may end after midnight
    tier: edge
    arguments: {<<: *move, to: 2026-12-31 23:30}
    expect: {output: {meeting: {end: 2027-01-01T00:30:00+08:00}}}
  - name: corrects a past meeting to another time in the past
    tier: edge
    arguments: {date: 2026-03-02, to: "20:00"}
    expect: {output: {moved: true, meeting: {start: 2026-03-02T20:00:00+08:00}}}
  - name: changes only the calendar that is named, and keeps its CRLF
    tier: edge
    arguments: {date: tomorrow, calendar: home, to: "19:00"}
    given: {files: {calendars/home.ics: "BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nSUMMARY:Dentist\r\nDTSTART:20260305T170000\r\nDURATION:PT1H\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"}}
    expect:
      output: {meeting: {title: Dentist, calendar: home.ics, start: 2026-03-05T19:00:00+08:00}}
      that:
        - "'X-SKILLET-MOVE' not in files['calendars/team.ics']"
        - files['calendars/home.ics'] | split('\n') | length == files['calendars/home.ics'] | split('\r\n') | length
  - name: with no new time, suggests the nearest free one on three working days, and writes nothing
    arguments: &design {date: tomorrow, title: design}
    expect:
      output: {moved: false, moved_from: null, meeting: {start: 2026-03-05T14:00:00+08:00}, suggestions: [2026-03-06 13:00, 2026-03-09 14:00, 2026-03-10 14:00]}
      summary: "Nothing was moved. Free times for “Design review”: 2026-03-06 13:00, 2026-03-09 14:00, 2026-03-10 14:00"
      that: "'X-SKILLET-MOVE' not in files['calendars/team.ics']"
  - name: skips the days to avoid, however they are said
    arguments: {<<: *design, avoid: [周五, next monday, 2026-03-11]}
    expect: {output: {suggestions: [2026-03-10 14:00, 2026-03-12 14:00, 2026-03-13 14:00]}}
  - name: suggests a meeting's own quarter past
    tier: edge
    arguments: {date: 明天, title: 预算}
    expect: {output: {suggestions: [2026-03-06 10:15, 2026-03-09 10:15, 2026-03-10 10:15]}}
  - name: suggests days to come for a meeting that has passed
    tier: edge
    arguments: {date: 2026-03-06}
    given: {now: 2026-03-17T09:00:00+08:00}
    expect: {output: {suggestions: [2026-03-18 14:00, 2026-03-19 14:00, 2026-03-20 14:00]}}
  - name: keeps suggestions for a late meeting within working hours
    tier: edge
    arguments: {date: 2026-03-02}
    expect: {output: {suggestions: [2026-03-05 17:00, 2026-03-06 17:00, 2026-03-09 17:00]}}
  - name: has no suggestion during a long leave in another calendar
    tier: edge
    arguments: {<<: *design, calendar: team}
    given: {files: {calendars/home.ics: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Leave\nTRANSP:OPAQUE\nDTSTART;VALUE=DATE:20260306\nDURATION:P3W\nEND:VEVENT\nEND:VCALENDAR\n"}}
    expect: {output: {suggestions: []}, summary: none in two weeks}
  - name: warns that an event it cannot read may overlap
    tier: edge
    arguments: *move
    given: {files: {calendars/odd.ics: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Retro\nDTSTART:soon\nEND:VEVENT\nEND:VCALENDAR\n"}}
    expect: {output: {moved: true}, that: "'Retro' in output.unreadable[0]", summary: "Events that could not be read, and may overlap: 1."}
  - name: asks before it overlaps an occurrence of a series, and writes nothing
    arguments: {<<: *move, to: 2026-03-18 10:30}
    expect: {problem: TIME_TAKEN, message: “例会” at 11:00, state: needs_input, that: "'X-SKILLET-MOVE' not in files['calendars/team.ics']"}
  - name: asks which of two meetings is meant
    arguments: {date: 明天, to: "17:00"}
    expect: {problem: MEETING_UNCLEAR, message: "“预算评审会” at 10:15, “Design review” at 14:00", state: needs_input}
  - name: asks about a new time in the past
    arguments: {<<: *move, to: today 08:00}
    expect: {problem: TIME_UNCLEAR, message: 2026-03-04 08:00 is in the past, state: needs_input}
  - name: refuses to move an all-day event
    arguments: {date: 2026-03-10, title: anniversary, to: 2026-03-11 09:00}
    expect: {problem: PARAM_INVALID, message: lasts all day}
  - name: asks before it overlaps an event in a folder
    tier: edge
    arguments: {<<: *move, to: 2026-06-01 17:00}
    given:
      files:
        calendars/shared/board.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          SUMMARY:Audit
          DTSTART:20260601T090000Z
          DURATION:PT1H
          END:VEVENT
          END:VCALENDAR
    expect: {problem: TIME_TAKEN, message: “Audit” at 17:00}
  - name: moves at once after a move that was cancelled, and removes its draft
    tier: edge
    arguments: *move
    given:
      files:
        calendars/.moving/1f: |
          BEGIN:VCALENDAR
    expect: {output: {moved: true}, that: "files | list == ['calendars/team.ics']"}
  - name: a time with no zone stays one
    tier: edge
    arguments: {date: 2026-06-01, calendar: own, to: "14:00"}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          DTSTART:20260601T090000
          END:VEVENT
          END:VCALENDAR
    expect: {that: "'DTSTART:20260601T140000' in files['calendars/own.ics'] and 'T140000Z' not in files['calendars/own.ics']"}
  - name: moves the latest revision
    tier: edge
    arguments: {date: 2026-06-01, calendar: own, to: "14:00", timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          UID:a
          SEQUENCE:4
          DTSTART:20260601T100000Z
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SEQUENCE:3
          DTSTART:20260601T090000Z
          END:VEVENT
          END:VCALENDAR
    expect: {output: {moved_from: 2026-06-01T10:00:00+00:00}, that: "'SEQUENCE:5' in files['calendars/own.ics']"}
  - name: moves one occurrence after a change from one day onward, and no other
    tier: edge
    arguments: {date: 2026-06-04, calendar: own, to: "18:00", timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          UID:a
          DTSTART:20260601T090000Z
          RRULE:FREQ=DAILY
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          RECURRENCE-ID;RANGE=THISANDFUTURE:20260602T090000Z
          DTSTART:20260602T160000Z
          END:VEVENT
          END:VCALENDAR
    expect: {that: ["'RECURRENCE-ID:20260604T090000Z' in files['calendars/own.ics']", "files['calendars/own.ics'] | split('THISANDFUTURE') | length == 2"]}
  - name: refuses a move that would replace other events with the same UID
    tier: edge
    arguments: {date: 2026-06-01, calendar: own, to: "14:00"}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          UID:a
          DTSTART:20260601T090000
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          DTSTART:20260602T090000
          END:VEVENT
          END:VCALENDAR
    expect: {problem: SKILL_FAILED, message: other events have its UID}
  - name: asks for the zone when two have an equal claim
    tier: edge
    arguments: {date: 2026-06-01, calendar: own, to: "14:00"}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          DTSTART;TZID=Asia/Seoul:20260601T120000
          END:VEVENT
          BEGIN:VEVENT
          DTSTART;TZID=Europe/Oslo:20260701T090000
          END:VEVENT
          END:VCALENDAR
    expect: {problem: TIME_UNCLEAR, message: "in Asia/Seoul, in Europe/Oslo"}
