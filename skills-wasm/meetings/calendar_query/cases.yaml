given:
  now: 2026-03-04T09:00:00+08:00 # A Wednesday
  files:
    calendars/team.ics: |
      BEGIN:VCALENDAR
      X-WR-TIMEZONE:Asia/Shanghai
      BEGIN:VEVENT
      UID:design@example.com
      SUMMARY:Design review
      LOCATION:Room 4\, east
        wing
      DTSTART;TZID=Asia/Shanghai:20260304T140000
      DTEND;TZID=Asia/Shanghai:20260304T153000
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Budget review
      DTSTART:20260304T020000Z
      DURATION:PT45M
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:季度评审会
      LOCATION:三楼会议室
      DTSTART:20260305T150000
      DTEND:20260305T160000
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Vendor demo
      STATUS:CANCELLED
      DTSTART:20260306T110000
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Night release
      DTSTART:20260307T230000
      DTEND:20260308T010000
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Late shift
      DTSTART:20260307T200000
      DTEND:20260308T000000
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Trade fair
      DTSTART;VALUE=DATE:20260311
      DTEND;VALUE=DATE:20260314
      END:VEVENT
      BEGIN:VEVENT
      UID:sync@example.com
      SUMMARY:Sync
      DTSTART;TZID=America/New_York:20260302T090000
      DURATION:PT30M
      RRULE:FREQ=WEEKLY;UNTIL=20260330T130000Z
      EXDATE;TZID=America/New_York:20260316T090000
      END:VEVENT
      BEGIN:VEVENT
      UID:sync@example.com
      SUMMARY:Sync (late)
      RECURRENCE-ID;TZID=America/New_York:20260323T090000
      DTSTART;TZID=America/New_York:20260324T100000
      DURATION:PT30M
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:月末复盘
      DTSTART:20260424T160000
      RRULE:FREQ=MONTHLY;BYDAY=-1FR;COUNT=3
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Stand-up
      DTSTART:20270101T093000
      RRULE:FREQ=DAILY
      END:VEVENT
      END:VCALENDAR
cases:
  - name: lists today's events by default, in the order of their starts
    arguments: {}
    expect: {output: {date: 2026-03-04, timezone: Asia/Shanghai, events: [{title: Budget review}, {title: Design review}], unreadable: []}}
  - name: gives an event's times, folded and escaped place, file and id
    arguments: {date: 2026-03-04, title: design}
    expect:
      output:
        events:
          - {start: 2026-03-04T14:00:00+08:00, end: 2026-03-04T15:30:00+08:00, location: "Room 4, east wing", all_day: false, recurring: false, calendar: team.ics, uid: design@example.com}
  - name: turns a start in UTC and a duration into the calendar's own times
    arguments: {title: budget}
    expect: {output: {events: [{start: 2026-03-04T10:00:00+08:00, end: 2026-03-04T10:45:00+08:00, location: null}]}}
  - name: sums up several days
    arguments: {days: 2}
    expect:
      that: output.events | length == 3
      summary: "3 found (Asia/Shanghai): 2026-03-04 10:00 Budget review; 2026-03-04 14:00 Design review; 2026-03-05 15:00 季度评审会."
  - name: reads 明天, and a part of a Chinese title
    arguments: {date: 明天, title: 评审}
    expect: {output: {date: 2026-03-05, events: [{title: 季度评审会, location: 三楼会议室, start: 2026-03-05T15:00:00+08:00}]}}
  - name: needs every word of the title, in any order and case
    arguments: {title: REVIEW budget}
    expect: {output: {events: [{title: Budget review}]}}
  - {name: a weekday that has passed is the coming one, arguments: {date: Tuesday}, expect: {output: {date: 2026-03-10, events: []}, summary: 0 found}}
  - {name: today's weekday is today, tier: edge, arguments: {date: 周三}, expect: {output: {date: 2026-03-04}}}
  - {name: next friday is in the next week, arguments: {date: next friday}, expect: {output: {date: 2026-03-13}}}
  - {name: on a Sunday 下周一 is tomorrow, tier: edge, arguments: {date: 下周一}, given: {now: 2026-03-08T12:00:00+08:00}, expect: {output: {date: 2026-03-09}}}
  - {name: 本周一 is in this week even if it is past, tier: edge, arguments: {date: 本周一}, expect: {output: {date: 2026-03-02}}}
  - {name: reads the day after tomorrow, arguments: {date: the day after tomorrow}, expect: {output: {date: 2026-03-06}}}
  - {name: reads a date in Chinese, arguments: {date: 2026年3月5日}, expect: {output: {date: 2026-03-05, events: [{title: 季度评审会}]}}}
  - name: today is the calendar's, when UTC is still in yesterday
    tier: edge
    arguments: {date: today}
    given: {now: 2026-03-04T16:30:00Z}
    expect: {output: {date: 2026-03-05}}
  - name: gives the day and the times in the zone that is asked for
    arguments: {timezone: America/Los_Angeles}
    expect: {output: {date: 2026-03-03, timezone: America/Los_Angeles, events: [{start: 2026-03-03T18:00:00-08:00}, {start: 2026-03-03T22:00:00-08:00}]}}
  - {name: leaves out a cancelled event, tier: edge, arguments: {date: friday}, expect: {output: {date: 2026-03-06, events: []}}}
  - name: a day has the event that runs into it, but not the one that ends at midnight
    tier: edge
    arguments: {date: 星期天}
    expect: {output: {date: 2026-03-08, events: [{title: Night release, start: 2026-03-07T23:00:00+08:00}]}}
  - name: an all-day event is found in its middle, and ends on its last day
    arguments: {date: 2026-03-12}
    expect: {output: {events: [{title: Trade fair, all_day: true, start: 2026-03-11, end: 2026-03-13}]}}
  - name: a series follows its own zone into summer time
    tier: edge
    arguments: {date: 2026-03-02, days: 8, title: sync}
    expect: {output: {events: [{start: 2026-03-02T22:00:00+08:00, recurring: true}, {start: 2026-03-09T21:00:00+08:00, recurring: true}]}}
  - {name: skips an excepted occurrence, tier: edge, arguments: {date: 2026-03-16}, expect: {output: {events: []}}}
  - name: shows a moved occurrence once, at its new time
    tier: edge
    arguments: {date: 2026-03-23, days: 2}
    expect: {output: {events: [{title: Sync (late), start: 2026-03-24T22:00:00+08:00, recurring: true}]}}
  - name: a series includes the moment of its UNTIL, and stops there
    tier: edge
    arguments: {date: 2026-03-30, days: 15}
    expect: {output: {events: [{start: 2026-03-30T21:00:00+08:00}]}}
  - name: counts out three last Fridays of the month
    arguments: {date: 2026-04-01, days: 180, title: 复盘}
    expect: {that: "output.events | map(attribute='start') | list == ['2026-04-24T16:00:00+08:00', '2026-05-29T16:00:00+08:00', '2026-06-26T16:00:00+08:00']"}
  - name: gives 366 days at most, and sums up the first twenty
    tier: edge
    arguments: {date: 2028-01-01, days: 1000}
    expect: {that: [output.events | length == 366, "output.events[-1].start == '2028-12-31T09:30:00+08:00'"], summary: "366 found, first 20 shown"}
  - name: merges the calendars, and reads Outlook's zones and line ends
    arguments: {}
    given: &outlook
      files:
        calendars/work.ics: "BEGIN:VCALENDAR\r\nBEGIN:VTIMEZONE\r\nTZID:India Standard Time\r\nBEGIN:STANDARD\r\nDTSTART:16010101T000000\r\nTZOFFSETTO:+0530\r\n\
          END:STANDARD\r\nEND:VTIMEZONE\r\nBEGIN:VEVENT\r\nSUMMARY:Handover\r\nDTSTART;TZID=India Standard Time:20260304T100000\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"
    expect: {output: {events: [{calendar: team.ics}, {title: Handover, calendar: work.ics, start: 2026-03-04T12:30:00+08:00}, {calendar: team.ics}]}}
  - name: keeps to one calendar, named without its ending, and takes its zone
    arguments: {calendar: Work}
    given: *outlook
    expect: {output: {timezone: India Standard Time, events: [{title: Handover, start: 2026-03-04T10:00:00+05:30}]}}
  - name: lists a file and an event that it cannot read, and gives the rest
    tier: edge
    arguments: {}
    given:
      files:
        calendars/cut.ics: &cut "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Lunch\n"
        calendars/odd.ics: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Shifted\nRECURRENCE-ID;RANGE=THISANDFUTURE:20260304T090000\nEND:VEVENT\nEND:VCALENDAR\n"
    expect:
      that: [output.events | length == 2, "'cut.ics' in output.unreadable[0]", "'Shifted' in output.unreadable[1]"]
      summary: "Events that could not be read: 2."
  - {name: does not guess at the order of day and month, arguments: {date: 03/04/2026}, expect: {problem: PARAM_INVALID, message: is not a day}}
  - {name: names the calendars that there are, arguments: {calendar: holidays}, expect: {problem: PARAM_INVALID, message: "Use one of: team.ics"}}
  - {name: refuses an unknown time zone, arguments: {timezone: Asia/Atlantis}, expect: {problem: PARAM_INVALID, message: is not a time zone}}
  - name: fails when the calendar that is asked for is cut off
    arguments: {calendar: cut.ics}
    given: {files: {calendars/cut.ics: *cut}}
    expect: {problem: SKILL_FAILED, message: cut off}
