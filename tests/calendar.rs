//! The bundled calendar skills, on files in the styles that calendar programs export.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use jiff::{ToSpan, civil::Weekday};
use tempfile::TempDir;

use crate::support::{guests::*, *};

/// New York's clocks go forward on 8 March 2026, and Berlin's on the 29th.
const TEAM: &str = include_str!("data/team.ics");

struct Folder(TempDir);

impl Folder {
    fn with(content: impl AsRef<[u8]>) -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.0.path().join("team.ics"), content).unwrap();
        folder
    }

    fn grant(&self) -> String {
        format!("--volume=calendars={}:rw", text(self.0.path()))
    }

    #[track_caller]
    fn run(&self, status: i32, skill: &str, arguments: Value) -> Value {
        run_bundled(status, skill, arguments, &[self.grant()])
    }

    /// Starts servers that run `meeting_reschedule` on this folder. They stop when the first returned value is
    /// dropped.
    async fn serve(&self) -> (impl Sized + use<>, Api) {
        let stack = Stack::single().await;
        let (router, api) = stack.router(&[]).await;
        api.force_publish(&format!("{}/meetings/meeting_reschedule", bundled())).json(0);
        ((stack.worker(&[&self.grant()]).await, router, stack), api)
    }

    fn agenda(&self, date: &str, days: u32) -> Vec<String> {
        lines(
            &self.run(0, "calendar_query", json!({"date": date, "days": days}))["output"]["events"],
            &["start", "title"],
        )
    }

    fn text(&self) -> String {
        fs::read_to_string(self.0.path().join("team.ics")).unwrap()
    }
}

#[test]
fn recurring_events_keep_their_time_zone_in_any_file_encoding() {
    let expected = [
        "2026-02-28 | Fair",
        "2026-03-02T22:00:00+08:00 | Sync",
        "2026-03-06T15:00:00+08:00 | 季度评审会",
        "2026-03-09T21:00:00+08:00 | Sync",
        "2026-03-24T10:00:00+08:00 | Sync (moved)",
        "2026-03-27T17:00:00+08:00 | Board, {{ 7*7 }}",
        "2026-03-30T21:00:00+08:00 | Sync",
        "2026-04-24T16:00:00+08:00 | Board, {{ 7*7 }}",
    ];
    let crlf = TEAM.replace('\n', "\r\n");
    let (before, after) = crlf.as_bytes().split_at(crlf.find("评").unwrap() + 1);
    let utf16 = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        TEAM.trim_end().into(),
        format!("\u{feff}{crlf}").into_bytes(),
        [before, b"\r\n ", after].concat(),
        utf16,
    ] {
        assert_eq!(Folder::with(saved).agenda("2026/3/1", 120), expected);
    }

    let folder = Folder::with(TEAM);
    let found = folder.run(
        0,
        "calendar_query",
        json!({"date": "2026-03-02", "days": 9, "title": "sync", "timezone": "America/New_York"}),
    );
    assert_eq!(
        lines(&found["output"]["events"], &["end"]),
        ["2026-03-02T09:30:00-05:00", "2026-03-09T09:30:00-04:00"]
    );
    assert_eq!(
        found["output"]["unreadable"],
        json!([r#"team.ics, "Odd": the time zone "Mars" is not defined"#])
    );
    assert_problem(
        &folder.run(1, "calendar_query", json!({"date": "03/01/2026"})),
        "PARAM_INVALID",
        "such as 2026-03-01",
    );
    assert_problem(
        &Folder::with(&TEAM[..500]).run(1, "calendar_query", json!({})),
        "SKILL_FAILED",
        "cut off",
    );
    assert_problem(
        &Folder::with(TEAM.lines().collect::<Vec<_>>().join("\r")).run(1, "calendar_query", json!({})),
        "SKILL_FAILED",
        "lines end in CR",
    );

    let daily = Folder::with(
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20200101T090000\nRRULE:FREQ=DAILY\nEND:VEVENT\nEND:VCALENDAR",
    );
    let summary =
        daily.run(0, "calendar_query", json!({"date": "2026-01-01", "days": 218}))["summary"].take();
    assert!(
        summary.as_str().unwrap().starts_with("218 found, first 20 shown (UTC): 2026-01-01 09:00"),
        "{summary}"
    );
    let today = open_meteo::today();
    let next_monday = today.nth_weekday(1, Weekday::Monday).unwrap();
    let friday = today.yesterday().unwrap().nth_weekday(1, Weekday::Friday).unwrap();
    for (said, day) in [
        ("后天", today + 2.days()),
        ("Friday", friday),
        ("周五", friday),
        ("下周日", next_monday + 6.days()),
        ("next mon", next_monday),
    ] {
        assert_eq!(
            daily.run(0, "calendar_query", json!({"date": said, "timezone": "Asia/Shanghai"}))["output"]["date"],
            day.to_string(),
            "{said}"
        );
    }
}

#[tokio::test]
async fn one_meeting_moves_once_and_the_rest_of_the_file_stays() {
    let folder = Folder::with(TEAM.replace('\n', "\r\n"));
    let before = folder.text();
    let reschedule = |status, arguments| folder.run(status, "meeting_reschedule", arguments);
    assert_problem(
        &reschedule(1, json!({"date": "2026-03-05"})),
        "MEETING_UNCLEAR",
        "no meeting on 2026-03-05",
    );
    let taken = reschedule(1, json!({"date": "2026-03-09", "to": "2026-03-06 15:45"}));
    assert!(
        taken["state"] == "needs_input"
            && taken["question"].as_str().unwrap().contains("“季度评审会” at 15:00"),
        "{taken}"
    );
    assert_eq!(reschedule(0, json!({"date": "2026-03-09"}))["output"]["moved"], false);
    assert_eq!(folder.text(), before);

    // Each run gets a fresh ledger with nothing to replay, so the second run acts as a retry with the same
    // idempotency key.
    let arguments = json!({"date": "2026-03-09", "to": "2026-03-06T16:00"});
    let mut moved = Vec::new();
    for _ in 0..2 {
        let (_servers, api) = folder.serve().await;
        moved.push(api.invoke(call("meeting_reschedule", "once", arguments.clone())).await.summary);
    }
    assert_eq!(
        moved,
        ["Moved “Sync” from 2026-03-09 21:00 to 2026-03-06 16:00 (Asia/Shanghai). Events that could not be read, and may overlap: 1.";
            2]
    );
    let after = folder.text();
    let (start, end) = (
        after.rfind("BEGIN:VEVENT\r\nUID:sync\r\nSUMMARY:Sync\r\n").unwrap(),
        after.find("BEGIN:VEVENT\r\nUID:sync\r\nSUMMARY:Sync (").unwrap(),
    );
    assert_eq!([&after[..start], &after[end..]].concat(), before);
    assert!(
        after[start..end].contains("RECURRENCE-ID;TZID=America/New_York:20260309T090000\r\nBEGIN:VALARM")
            && !after[start..end].contains("RRULE")
    );

    assert_problem(
        &reschedule(1, json!({"date": "2026-03-06", "to": "2026-03-03 9:00"})),
        "MEETING_UNCLEAR",
        "“季度评审会” at 15:00, “Sync” at 16:00",
    );
    reschedule(0, json!({"date": "2026-03-06", "title": "评审", "to": "2026-03-03 9:00"}));
    reschedule(0, json!({"date": "2026-03-06", "at": "16:00", "to": "2026-03-04 9:00"}));
    assert_eq!(
        folder.agenda("2026-03-02", 14),
        [
            "2026-03-02T22:00:00+08:00 | Sync",
            "2026-03-03T09:00:00+08:00 | 季度评审会",
            "2026-03-04T09:00:00+08:00 | Sync"
        ]
    );
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1, "no lock is left");
}

#[test]
fn a_doubtful_move_becomes_a_question_and_outlooks_zone_is_the_calendars_own() {
    let zone = &TEAM[TEAM.find("BEGIN:VTIMEZONE").unwrap()..TEAM.find("BEGIN:VEVENT").unwrap()];
    let budget = "BEGIN:VEVENT\nSUMMARY:Budget\nDTSTART;TZID=W. Europe Standard Time:20990105T100000\nDURATION:PT1H\nEND:VEVENT";
    let folder = Folder::with(format!("BEGIN:VCALENDAR\n{zone}{budget}\nEND:VCALENDAR\n"));
    let leave = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Leave\nDTSTART;VALUE=DATE:20990106\nTRANSP:OPAQUE\nEND:VEVENT\nEND:VCALENDAR";
    fs::write(folder.0.path().join("home.ics"), leave).unwrap();
    let reschedule = |status, to: Option<&str>| {
        folder.run(status, "meeting_reschedule", json!({"date": "2099-01-05", "calendar": "team", "to": to}))
    };

    assert_eq!(reschedule(0, None)["output"]["suggestions"][0], "2099-01-07 10:00");
    assert_problem(&reschedule(1, Some("2099-01-06 10:00")), "TIME_TAKEN", "Leave");
    assert_problem(&reschedule(1, Some("2020-01-06 10:00")), "TIME_UNCLEAR", "in the past");
    assert_problem(&reschedule(1, Some("friday 10:00")), "TIME_UNCLEAR", "nearer to the meeting");
    assert_problem(
        &folder.run(1, "meeting_reschedule", json!({"date": "2099-01-06", "title": "leave"})),
        "PARAM_INVALID",
        "lasts all day",
    );
    assert_eq!(
        reschedule(0, Some("11:00"))["summary"],
        "Moved “Budget” from 2099-01-05 10:00 to 2099-01-05 11:00 (W. Europe Standard Time)."
    );
    assert!(folder.text().contains("DTSTART;TZID=W. Europe Standard Time:20990105T110000"));
}

fn hourly_meetings(count: u32) -> String {
    let event = |n| {
        format!(
            "BEGIN:VEVENT\nUID:{n}\nSUMMARY:M{n}\nDTSTART:20990105T{n:02}0000Z\nDURATION:PT30M\nEND:VEVENT\n"
        )
    };
    format!("BEGIN:VCALENDAR\n{}END:VCALENDAR\n", (0..count).map(event).collect::<String>())
}

#[test]
fn a_symlinked_calendar_is_read_once_and_edited_at_its_target() {
    let folder = Folder(TempDir::new().unwrap());
    let real = folder.0.path().join("synced/real.ics");
    fs::create_dir(folder.0.path().join("synced")).unwrap();
    fs::write(&real, hourly_meetings(1)).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
    symlink("synced/real.ics", folder.0.path().join("team.ics")).unwrap();
    symlink("..", folder.0.path().join("synced/loop")).unwrap();
    symlink("gone.ics", folder.0.path().join("broken.ics")).unwrap();

    let moved = folder.run(0, "meeting_reschedule", json!({"date": "2099-01-05", "to": "14:00"}));
    let unreadable = moved["output"]["unreadable"].as_array().unwrap();
    assert!(unreadable.len() == 1 && unreadable[0].to_string().contains("broken.ics"), "{moved}");
    assert!(fs::read_to_string(&real).unwrap().contains("DTSTART:20990105T140000Z"));
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(folder.0.path().join("team.ics").is_symlink());
}

#[tokio::test]
async fn moves_at_the_same_time_do_not_overwrite_each_other() {
    let folder = Folder::with(hourly_meetings(6));
    let (_servers, api) = folder.serve().await;

    let moves = (0..6).map(|n| {
        let arguments = json!({"date": "2099-01-05", "title": format!("M{n}"), "to": format!("1{n}:00")});
        api.invoke(call("meeting_reschedule", "", arguments))
    });
    for done in futures::future::join_all(moves).await {
        assert_eq!(done.output()["moved"], true);
    }
    assert_eq!(
        folder.agenda("2099-01-05", 1),
        [0, 1, 2, 3, 4, 5].map(|n| format!("2099-01-05T1{n}:00:00+00:00 | M{n}"))
    );
}

#[tokio::test]
async fn the_question_about_rain_and_a_meeting_routes_to_all_three_and_a_composite_answers_it() {
    let (stack, today) = (Stack::single().await, open_meteo::today());
    let friday = (today + 1.day()).nth_weekday(1, Weekday::Friday).unwrap();
    let event = |title: &str, days: i64| {
        let day = (friday + days.days()).strftime("%Y%m%d");
        format!(
            "BEGIN:VEVENT\nUID:{title}\nSUMMARY:{title}\nDTSTART:{day}T140000\nDTEND:{day}T150000\nEND:VEVENT\n"
        )
    };
    let folder = Folder::with(format!(
        "BEGIN:VCALENDAR\nX-WR-TIMEZONE:Asia/Shanghai\n{}{}END:VCALENDAR\n",
        event("Picnic", 0),
        event("Talk", 4)
    ));
    let ahead = i64::from((friday - today).get_days());
    let server = open_meteo::start(vec![ahead, ahead + 3]);
    let (_router, api) = stack.router(&["--model", MODEL]).await;
    api.force_publish(bundled()).json(0);
    let _worker =
        Process::start(stack.command("worker", &[&folder.grant()]).args(open_meteo::grants(&server)));

    for query in [
        "Will it rain in Beijing tomorrow, and should I move Friday's meeting?",
        "北京明天会下雨吗，周五的会议要不要改期？",
    ] {
        let routed = api.route(query).await;
        let mut found: Vec<&str> =
            routed.candidates.iter().take(4).map(|candidate| candidate.name.as_str()).collect();
        found.sort_unstable();
        assert_eq!(
            found,
            ["calendar_query", "meeting_reschedule", "meeting_weather_check", "weather_query"],
            "{query}"
        );
    }

    let ask = async |days: i64, language: &str| {
        api.invoke(call(
            "meeting_weather_check",
            "",
            json!({"city": "Beijing", "date": (friday + days.days()).to_string(), "language": language}),
        ))
        .await
    };
    // Monday is rainy too, and Tuesday already has a meeting at that hour.
    let free = [(4, "13:00"), (5, "14:00"), (6, "14:00")]
        .map(|(days, time)| format!("{} {time}", friday + days.days()));
    let wet = ask(0, "en").await;
    let advice = format!(
        "Rain is likely on {friday}, so consider moving “Picnic”. Free times with no rain forecast: {}.",
        free.join(", ")
    );
    assert_eq!(
        (&wet.output()["should_move"], wet.summary),
        (&json!(true), format!("Rain is unlikely in Beijing tomorrow. {advice}"))
    );
    let dry = ask(4, "zh").await;
    assert_eq!(
        dry.summary,
        format!("Beijing明天不太可能下雨。{} 不太可能下雨，“Talk”无需改期。", friday + 4.days())
    );
    server.respond_with(|_, _| Reply::Status(500));
    let unsure = ask(0, "en").await;
    assert!(
        unsure.state() == State::Degraded
            && unsure.summary.ends_with("it cannot be said whether to move “Picnic”."),
        "{unsure:?}"
    );
}
