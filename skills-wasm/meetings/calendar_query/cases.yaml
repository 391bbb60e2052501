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
  - name: gives a whole leap year, and sums up the first twenty
    tier: edge
    arguments: {date: 2028-01-01, days: 366}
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
        calendars/odd.ics: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Shifted\nDTSTART:soon\nEND:VEVENT\nEND:VCALENDAR\n"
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
  - name: an all-day series' exceptions mean their dates, written as a midnight in any zone or in UTC
    tier: edge
    arguments: {date: 2026-06-01, days: 35, calendar: own, timezone: America/Denver}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          UID:a
          DTSTART;VALUE=DATE:20260601
          RRULE:FREQ=WEEKLY;UNTIL=20260628T150000Z
          EXDATE;TZID=Tokyo Standard Time:20260608T000000
          EXDATE:20260614T150000Z
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          RECURRENCE-ID;TZID=Tokyo Standard Time:20260622T000000
          DTSTART;VALUE=DATE:20260624
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: [{start: 2026-06-01}, {start: 2026-06-24}, {start: 2026-06-29}]}}
  - name: an all-day series that ends at a day's last second leaves out the next day
    tier: edge
    arguments: {date: 2026-06-01, days: 5, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          DTSTART;VALUE=DATE:20260601
          RRULE:FREQ=DAILY;UNTIL=20260602T235959Z
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: [{start: 2026-06-01}, {start: 2026-06-02}]}}
  - name: an occurrence with a time can be named by its date, its midnight or a time with no zone
    tier: edge
    arguments: {date: 2026-06-01, days: 4, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          UID:a
          DTSTART;TZID=Europe/Paris:20260601T110000
          RRULE:FREQ=DAILY
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          RECURRENCE-ID;VALUE=DATE:20260602
          STATUS:CANCELLED
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          RECURRENCE-ID;TZID=Europe/Paris:20260603T000000
          STATUS:CANCELLED
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          RECURRENCE-ID:20260604T110000
          STATUS:CANCELLED
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: [{start: 2026-06-01T09:00:00+00:00}]}}
  - name: a property with no value is absent
    tier: edge
    arguments: {date: 2026-06-01, days: 9, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          DTSTART;TZID=:20260601T090000
          DTEND:
          DURATION:PT1H
          RRULE:
          RDATE:
          EXDATE:
          RECURRENCE-ID:
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: [{end: 2026-06-01T10:00:00+00:00, recurring: false}]}}
  - name: the latest revision of an event and of a moved occurrence counts, wherever it stands
    tier: edge
    arguments: {date: 2026-06-01, days: 3, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          UID:a
          SEQUENCE:10
          DTSTART:20260601T090000Z
          RRULE:FREQ=DAILY;COUNT=2
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SEQUENCE:9
          DTSTART:20260601T080000Z
          RRULE:FREQ=DAILY
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SEQUENCE:12
          RECURRENCE-ID:20260602T090000Z
          DTSTART:20260603T090000Z
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SEQUENCE:11
          RECURRENCE-ID:20260602T090000Z
          DTSTART:20260602T150000Z
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: [{start: 2026-06-01T09:00:00+00:00}, {start: 2026-06-03T09:00:00+00:00}]}}
  - name: a cancelling revision removes a series and its moved occurrences
    tier: edge
    arguments: {date: 2026-06-01, days: 3, calendar: own, timezone: UTC}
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
          RECURRENCE-ID:20260602T090000Z
          DTSTART:20260602T150000Z
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SEQUENCE:1
          STATUS:CANCELLED
          DTSTART:20260601T090000Z
          RRULE:FREQ=DAILY
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: []}}
  - name: a repeated or retitled entry shows once, but a feed with one UID for everything loses nothing
    tier: edge
    arguments: {date: 2026-06-01, days: 3, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          UID:a
          DTSTAMP:20260102T000000Z
          SUMMARY:New
          DTSTART:20260601T090000Z
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          DTSTAMP:20260101T000000Z
          SUMMARY:Old
          DTSTART:20260601T090000Z
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SUMMARY:Other
          DTSTART:20260602T090000Z
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SUMMARY:Other
          DTSTART:20260602T090000Z
          END:VEVENT
          END:VCALENDAR
    expect: {output: {events: [{title: New}, {title: Other}]}}
  - name: a change from one occurrence onward gives the later ones its time, length and title
    tier: edge
    arguments: {date: 2026-06-01, days: 4, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          UID:a
          SUMMARY:Early
          DTSTART:20260601T090000Z
          RRULE:FREQ=DAILY
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SUMMARY:Late
          RECURRENCE-ID;RANGE=THISANDFUTURE:20260602T090000Z
          DTSTART:20260602T160000Z
          DURATION:PT2H
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SUMMARY:Once
          RECURRENCE-ID:20260603T090000Z
          DTSTART:20260603T070000Z
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: [{title: Early}, {title: Late}, {title: Once}, {title: Late, start: 2026-06-04T16:00:00+00:00, end: 2026-06-04T18:00:00+00:00}]}}
  - name: an added period has its own length, and an added date the series' time
    tier: edge
    arguments: {date: 2026-06-10, days: 3, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          DTSTART:20260601T090000Z
          DURATION:PT1H
          RDATE;VALUE=PERIOD:20260605T090000Z/20260610T120000Z,20260611T090000Z/PT15M
          RDATE;VALUE=DATE:20260612
          END:VEVENT
          END:VCALENDAR
    expect: {output: {events: [{end: 2026-06-10T12:00:00+00:00}, {end: 2026-06-11T09:15:00+00:00}, {start: 2026-06-12T09:00:00+00:00, all_day: false}]}}
  - name: follows a rule of exceptions, and a rule with spaces in it
    tier: edge
    arguments: {date: 2026-06-01, days: 3, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          DTSTART:20260601T090000Z
          RRULE:FREQ=WEEKLY;BYDAY=MO, TU, WE
          EXRULE:FREQ=WEEKLY;BYDAY=TU
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: [{start: 2026-06-01T09:00:00+00:00}, {start: 2026-06-03T09:00:00+00:00}]}}
  - name: a day of a duration is a day on the clock
    tier: edge
    arguments: {date: 2026-10-24, days: 1, calendar: own, timezone: Europe/Rome}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          DTSTART;TZID=Europe/Rome:20261024T120000
          DURATION:P1D
          END:VEVENT
          END:VCALENDAR
    expect: {output: {events: [{end: 2026-10-25T12:00:00+01:00}]}}
  - name: reads Outlook's all-day event from midnight to midnight as its date
    tier: edge
    arguments: {date: 2026-06-01, days: 3, calendar: own, timezone: America/Denver}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          X-MICROSOFT-CDO-ALLDAYEVENT:TRUE
          DTSTART;TZID=Tokyo Standard Time:20260602T000000
          DTEND;TZID=Tokyo Standard Time:20260603T000000
          END:VEVENT
          END:VCALENDAR
    expect: {output: {events: [{all_day: true, start: 2026-06-02, end: 2026-06-02}]}}
  - name: knows zones by the names of Windows, Mozilla and Android, with no definition in the file
    tier: edge
    arguments: {date: 2026-06-01, days: 1, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          DTSTART;TZID=GMT+08:00:20260601T090000
          END:VEVENT
          BEGIN:VEVENT
          DTSTART;TZID=India Standard Time:20260601T090000
          END:VEVENT
          BEGIN:VEVENT
          DTSTART;TZID=(GMT+01:00) Brussels, Copenhagen, Madrid, Paris:20260601T090000
          END:VEVENT
          BEGIN:VEVENT
          DTSTART;TZID=europe/lisbon:20260601T090000
          END:VEVENT
          BEGIN:VEVENT
          DTSTART;TZID=/freeassociation.sourceforge.net/America/Argentina/Salta:20260601T090000
          END:VEVENT
          BEGIN:VEVENT
          DTSTART;TZID="(UTC-06:00) Central Time (US & Canada)":20260601T090000
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: [{start: 2026-06-01T01:00:00+00:00}, {start: 2026-06-01T03:30:00+00:00}, {start: 2026-06-01T07:00:00+00:00}, {start: 2026-06-01T08:00:00+00:00}, {start: 2026-06-01T12:00:00+00:00}, {start: 2026-06-01T14:00:00+00:00}]}}
  - name: lists an event whose zone gives only its offset in winter
    tier: edge
    arguments: {date: 2026-06-01, days: 1, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          SUMMARY:Visite
          DTSTART;TZID="(UTC+01:00) Bruxelles":20260601T090000
          END:VEVENT
          END:VCALENDAR
    expect: {output: {events: []}, that: "'is not defined' in output.unreadable[0]"}
  - name: the file's own definition of a short name wins
    tier: edge
    arguments: {date: 2026-06-01, days: 1, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VTIMEZONE
          TZID:EST
          BEGIN:STANDARD
          DTSTART:19700101T000000
          TZOFFSETTO:+1000
          END:STANDARD
          END:VTIMEZONE
          BEGIN:VEVENT
          DTSTART;TZID=EST:20260601T190000
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: [{start: 2026-06-01T09:00:00+00:00}]}}
  - name: the default zone is the one that most events start in, not the first that is defined
    tier: edge
    arguments: {date: 2026-06-01, days: 1, calendar: own}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          BEGIN:VTIMEZONE
          TZID:Asia/Seoul
          BEGIN:STANDARD
          DTSTART:19700101T000000
          TZOFFSETTO:+0900
          END:STANDARD
          END:VTIMEZONE
          BEGIN:VTIMEZONE
          TZID:Europe/Oslo
          BEGIN:STANDARD
          DTSTART:19700101T000000
          TZOFFSETTO:+0100
          END:STANDARD
          END:VTIMEZONE
          BEGIN:VEVENT
          DTSTART;TZID=Asia/Seoul:20260101T090000
          END:VEVENT
          BEGIN:VEVENT
          DTSTART;TZID=Europe/Oslo:20260601T090000
          END:VEVENT
          BEGIN:VEVENT
          DTSTART;TZID=Europe/Oslo:20260701T090000
          END:VEVENT
          END:VCALENDAR
    expect: {output: {timezone: Europe/Oslo, events: [{start: 2026-06-01T09:00:00+02:00}]}}
  - name: a feed of holidays does not set the zone
    tier: edge
    arguments: {}
    given:
      files:
        calendars/a-holidays.ics: |
          BEGIN:VCALENDAR
          X-WR-TIMEZONE:UTC
          BEGIN:VEVENT
          DTSTART;VALUE=DATE:20260101
          END:VEVENT
          END:VCALENDAR
    expect: {output: {timezone: Asia/Shanghai}}
  - name: reads folders, takes one as a calendar, and lists an export that it cannot read
    tier: edge
    arguments: {date: 2026-06-01, calendar: Büro}
    given:
      files:
        calendars/büro/2026/17.ICS: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          DTSTART:20260601T090000Z
          END:VEVENT
          END:VCALENDAR
        calendars/büro/.old/17.ics: |
          BEGIN:VCALENDAR
          BEGIN:VEVENT
          DTSTART:20260601T080000Z
          END:VEVENT
          END:VCALENDAR
        calendars/takeout.zip: |
          PK
    expect: {output: {events: [{calendar: büro/2026/17.ICS}], unreadable: ["takeout.zip was not read: only .ics files are."]}}
  - name: a cancellation that was mailed is no event
    tier: edge
    arguments: {date: 2026-06-01, days: 1, calendar: own, timezone: UTC}
    given:
      files:
        calendars/own.ics: |
          BEGIN:VCALENDAR
          METHOD:CANCEL
          BEGIN:VEVENT
          DTSTART:20260601T090000Z
          END:VEVENT
          END:VCALENDAR
    expect: {output: {unreadable: [], events: []}}
  - name: a title matches as it is typed, whatever its quotes, dashes, accents and widths
    tier: edge
    arguments: {date: ２０２６－０６－０１, title: "noel's q3-q4 ＯＫＲ (草案)"}
    given:
      files:
        calendars/own.ics: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Noe\u0308l’s Q3–Q4\u00A0OKR（草案）\nDTSTART:20260601T090000\nEND:VEVENT\nEND:VCALENDAR\n"
    expect: {output: {events: [{calendar: own.ics}]}}
  - name: a time with no zone is in the calendar's own, whatever zone is asked for
    tier: edge
    arguments: {date: 2026-03-05, timezone: UTC}
    expect: {output: {events: [{title: 季度评审会, start: 2026-03-05T07:00:00+00:00}]}}
  - name: a moved occurrence goes when a later revision deletes it, and otherwise stays
    tier: edge
    arguments: {date: 2026-06-02, days: 2, calendar: own, timezone: UTC}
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
          SEQUENCE:1
          RECURRENCE-ID:20260602T090000Z
          DTSTART:20260602T150000Z
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SEQUENCE:1
          RECURRENCE-ID:20260603T090000Z
          DTSTART:20260603T150000Z
          END:VEVENT
          BEGIN:VEVENT
          UID:a
          SEQUENCE:2
          DTSTART:20260601T090000Z
          RRULE:FREQ=DAILY
          EXDATE:20260602T090000Z
          END:VEVENT
          END:VCALENDAR
    expect: {output: {events: [{start: 2026-06-03T15:00:00+00:00}]}}
