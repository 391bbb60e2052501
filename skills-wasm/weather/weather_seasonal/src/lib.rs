mod normals;

use chrono::{Datelike, NaiveDate, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use skillet_sdk::{Context, Failure};

use crate::normals::CITIES;

skillet_sdk::skill!(seasonal);

#[derive(Deserialize)]
struct Arguments {
    city: String,
    forecast_days: usize,
    from: Option<String>,
}

/// The output has the same shape as that of `weather_query`, for which this skill is the fallback.
#[derive(Serialize)]
struct Output {
    place: Place,
    days: Vec<Day>,
    source: &'static str,
}

#[derive(Serialize)]
struct Place {
    name: &'static str,
}

#[derive(Serialize)]
struct Day {
    date: String,
    high: i8,
    low: i8,
    /// Always null, because an average cannot say whether it will rain.
    rain: Option<bool>,
    month_precipitation_mm: u16,
}

fn seasonal(arguments: Arguments, _: &Context) -> Result<Output, Failure> {
    // A name that comes with a province or country may mean another city with the same name.
    let wanted = prose::city_key(&arguments.city);
    let city = CITIES
        .iter()
        .find(|city| city.names.iter().any(|name| prose::city_key(name) == wanted))
        .ok_or_else(|| {
            let known = CITIES.map(|city| city.names[0]).join(", ");
            Failure::invalid_input(
                format!("There are no averages for {:?}.", arguments.city),
                format!("Ask for one of: {known}."),
            )
            .with_code("CITY_UNKNOWN")
        })?;
    let first = match &arguments.from {
        Some(date) => date.parse().map_err(|_| {
            Failure::invalid_input(format!("{date:?} is not a date."), "Write it as 2026-03-01.")
        })?,
        None => (Utc::now() + TimeDelta::hours(city.hours_from_utc)).date_naive(),
    };
    let day = |date: NaiveDate| {
        let month = date.month0() as usize;
        Day {
            date: date.to_string(),
            high: city.high[month],
            low: city.low[month],
            rain: None,
            month_precipitation_mm: city.precipitation_mm[month],
        }
    };
    let name = city.names[usize::from(arguments.city.contains(prose::is_han))];
    Ok(Output {
        place: Place { name },
        days: first.iter_days().take(arguments.forecast_days).map(day).collect(),
        source: "rounded monthly averages",
    })
}
