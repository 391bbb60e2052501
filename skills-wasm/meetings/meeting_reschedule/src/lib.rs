use calendar::{Calendars, Draft, Meeting, Shown, Tz};
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, TimeDelta, Weekday};
use serde::{Deserialize, Serialize};
use skillet_sdk::{Context, Failure};

skillet_sdk::skill!(reschedule);

const SUGGESTIONS: usize = 3;
const DAYS_SEARCHED: u32 = 14;
const WORKING_HOURS: (i64, i64) = (9, 18);

#[derive(Deserialize)]
struct Arguments {
    date: String,
    title: Option<String>,
    at: Option<String>,
    to: Option<String>,
    avoid: Vec<String>,
    allow_overlap: bool,
    calendar: Option<String>,
    timezone: Option<String>,
}

#[derive(Serialize)]
struct Output {
    moved: bool,
    /// The meeting after any move.
    meeting: Shown,
    moved_from: Option<String>,
    suggestions: Vec<String>,
    timezone: String,
    unreadable: Vec<String>,
}

fn reschedule(arguments: Arguments, context: &Context) -> Result<Output, Failure> {
    let draft = arguments.to.as_ref().map(|_| Draft::start()).transpose()?;
    let calendars = Calendars::open(arguments.calendar.as_deref(), arguments.timezone.as_deref())?;
    let today = calendars.now().date_naive();
    let day = calendar::day(&arguments.date, today)?;
    let agenda = calendars.agenda(day, 1);
    let output = |meeting: Shown, from: Option<DateTime<Tz>>, suggestions| Output {
        moved: from.is_some(),
        meeting,
        moved_from: from.map(|from| from.to_rfc3339()),
        suggestions,
        timezone: calendars.zone_name.clone(),
        unreadable: agenda.unreadable.clone(),
    };
    if let Some((moved, from)) = calendars.moved_by(&context.idempotency_key) {
        return Ok(output(moved.shown, Some(from), Vec::new()));
    }

    if let Some([one, other]) = &calendars.rival_zones {
        let question = format!("Are the times meant in {one}, in {other} or in another time zone?");
        let fix = "Ask the user. Then call again with a new request_id, and `timezone`.";
        return Err(Failure { fix: fix.into(), ..Failure::needs_input(question).with_code("TIME_UNCLEAR") });
    }
    let meeting = pick(&agenda.meetings, &arguments, day)?;
    let Some((draft, to)) = draft.zip(arguments.to.as_ref()) else {
        let avoid =
            arguments.avoid.iter().map(|day| calendar::day(day, today)).collect::<Result<Vec<_>, _>>()?;
        return Ok(output(meeting.shown.clone(), None, free_times(&calendars, meeting, &avoid)));
    };
    let (start, length) = (new_start(&calendars, meeting, to)?, meeting.end - meeting.start);
    let around = calendars.agenda(start.date_naive(), 2 + length.num_days() as u32).meetings;
    if let Some(other) = clash(&around, meeting, start).filter(|_| !arguments.allow_overlap) {
        let question = format!(
            "That time overlaps {}. Should the meeting go there anyway, or at another time?",
            label(other)
        );
        let fix = "Ask the user. Then call again with a new request_id, and another `to` or `allow_overlap`.";
        return Err(Failure { fix: fix.into(), ..Failure::needs_input(question).with_code("TIME_TAKEN") });
    }
    calendars.move_meeting(draft, meeting, start, &context.idempotency_key)?;
    let moved =
        Shown { start: start.to_rfc3339(), end: (start + length).to_rfc3339(), ..meeting.shown.clone() };
    Ok(output(moved, Some(meeting.start), Vec::new()))
}

fn pick<'a>(meetings: &'a [Meeting], arguments: &Arguments, day: NaiveDate) -> Result<&'a Meeting, Failure> {
    let at = arguments.at.as_deref().map(calendar::day_and_time).transpose()?;
    let timed: Vec<&Meeting> = meetings.iter().filter(|meeting| !meeting.shown.all_day).collect();
    let fits = |meeting: &&Meeting| {
        meeting.fits(arguments.calendar.as_deref(), arguments.title.as_deref())
            && at.as_ref().is_none_or(|(_, time)| meeting.start.time() == *time)
    };
    let list = |meetings: &[&Meeting]| {
        meetings.iter().take(10).map(|meeting| label(meeting)).collect::<Vec<_>>().join(", ")
    };
    let question = match timed.iter().copied().filter(fits).collect::<Vec<_>>().as_slice() {
        [only] => return Ok(only),
        [] if arguments.title.is_some() && meetings.iter().any(|meeting| fits(&meeting)) => {
            return Err(Failure::invalid_input(
                "That event lasts all day, and only meetings with a time can be moved.",
                "Tell the user.",
            ));
        }
        [] if timed.is_empty() => format!("There is no meeting on {day}. Which day is it on?"),
        [] => format!("No meeting on {day} fits. Which of these is meant: {}?", list(&timed)),
        several => format!("Which meeting on {day} is meant: {}?", list(several)),
    };
    Err(Failure::needs_input(question).with_code("MEETING_UNCLEAR"))
}

fn new_start(calendars: &Calendars, meeting: &Meeting, to: &str) -> Result<DateTime<Tz>, Failure> {
    let ((said, time), now, own_day) =
        (calendar::day_and_time(to)?, calendars.now(), meeting.start.date_naive());
    let day = if said.is_empty() { own_day } else { calendar::day(&said, now.date_naive())? };
    let unclear = |question: String| Err(Failure::needs_input(question).with_code("TIME_UNCLEAR"));
    // "Friday" may mean the coming Friday, or the Friday of the meeting's own week.
    let its_monday = own_day.week(Weekday::Mon).first_day();
    if calendar::is_weekday(&said) && day < its_monday {
        return unclear(format!("Is {said:?} {day}, or a day nearer to the meeting on {own_day}?"));
    }
    match calendars.at(day, time) {
        start if start < now && meeting.start >= now => {
            unclear(format!("{} is in the past. When should the meeting be?", start.format("%F %R")))
        }
        start => Ok(start),
    }
}

/// Suggests one time on each of the next working days: the free time that is nearest to the meeting's own.
fn free_times(calendars: &Calendars, meeting: &Meeting, avoid: &[NaiveDate]) -> Vec<String> {
    let first = meeting.start.max(calendars.now()).date_naive() + TimeDelta::days(1);
    let (taken, length) = (calendars.agenda(first, DAYS_SEARCHED + 1).meetings, meeting.end - meeting.start);
    let (opens, closes) = WORKING_HOURS;
    let mut times: Vec<NaiveTime> = (2 * opens..2 * closes)
        .map(|half| TimeDelta::minutes(30 * half))
        .chain([meeting.start.time() - NaiveTime::MIN])
        .filter(|start| *start >= TimeDelta::hours(opens) && *start + length <= TimeDelta::hours(closes))
        .map(|start| NaiveTime::MIN + start)
        .collect();
    times.sort_by_key(|time| (*time - meeting.start.time()).abs());
    let days = first
        .iter_days()
        .take(DAYS_SEARCHED as usize)
        .filter(|day| day.weekday().number_from_monday() <= 5 && !avoid.contains(day));
    let free = days.filter_map(|day| {
        times
            .iter()
            .map(|time| calendars.at(day, *time))
            .find(|start| clash(&taken, meeting, *start).is_none())
    });
    free.take(SUGGESTIONS).map(|start| start.format("%F %R").to_string()).collect()
}

fn clash<'a>(others: &'a [Meeting], meeting: &Meeting, start: DateTime<Tz>) -> Option<&'a Meeting> {
    let end = start + (meeting.end - meeting.start);
    others.iter().find(|other| other.busy && !other.is(meeting) && other.start < end && start < other.end)
}

fn label(meeting: &Meeting) -> String {
    format!("“{}” at {}", meeting.shown.title, meeting.start.format("%R"))
}
