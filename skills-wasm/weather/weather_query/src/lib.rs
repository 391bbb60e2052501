use open_meteo::Place;
use serde::{Deserialize, Serialize};
use skillet_sdk::{Context, Failure};

skillet_sdk::skill!(forecast);

const DAILY: &str = "weather_code,temperature_2m_max,temperature_2m_min,precipitation_sum,precipitation_probability_max,wind_speed_10m_max";

#[derive(Deserialize)]
struct Arguments {
    city: String,
    forecast_days: u8,
}

#[derive(Deserialize)]
struct Answer {
    daily: Daily,
}

/// The daily forecast, with one list for each variable. A value that the weather model lacks is null.
#[derive(Deserialize)]
struct Daily {
    time: Vec<String>,
    weather_code: Vec<Option<f64>>,
    temperature_2m_max: Vec<Option<f64>>,
    temperature_2m_min: Vec<Option<f64>>,
    precipitation_sum: Vec<Option<f64>>,
    precipitation_probability_max: Vec<Option<f64>>,
    wind_speed_10m_max: Vec<Option<f64>>,
}

#[derive(Serialize)]
struct Output {
    place: Place,
    days: Vec<Day>,
    source: &'static str,
}

#[derive(Serialize)]
struct Day {
    date: String,
    weather: Option<&'static str>,
    high: Option<f64>,
    low: Option<f64>,
    rain: Option<bool>,
    precipitation_mm: Option<f64>,
    precipitation_chance: Option<u8>,
    wind_kmh: Option<f64>,
}

fn forecast(arguments: Arguments, _: &Context) -> Result<Output, Failure> {
    let place = open_meteo::find(&arguments.city)?;
    let request = place.request("api", "forecast").query("daily", DAILY);
    let Answer { daily } = request.query("forecast_days", arguments.forecast_days).send()?.json()?;
    let chinese = arguments.city.contains(prose::is_han);
    let day = |(index, date): (usize, &String)| {
        let of = |values: &[Option<f64>]| values.get(index).copied().flatten();
        let (millimetres, chance) = (of(&daily.precipitation_sum), of(&daily.precipitation_probability_max));
        Day {
            date: date.clone(),
            weather: of(&daily.weather_code)
                .and_then(|code| describe(code as u8))
                .map(|words| words[usize::from(chinese)]),
            high: of(&daily.temperature_2m_max),
            low: of(&daily.temperature_2m_min),
            rain: chance.map(|chance| chance >= 50.0).or(millimetres.map(|millimetres| millimetres >= 1.0)),
            precipitation_mm: millimetres,
            precipitation_chance: chance.map(|chance| chance as u8),
            wind_kmh: of(&daily.wind_speed_10m_max),
        }
    };
    Ok(Output { days: daily.time.iter().enumerate().map(day).collect(), place, source: open_meteo::CREDIT })
}

/// A WMO weather code, in English and Chinese.
fn describe(code: u8) -> Option<[&'static str; 2]> {
    Some(match code {
        0 | 1 => ["clear", "晴"],
        2 => ["partly cloudy", "多云"],
        3 => ["overcast", "阴"],
        45 | 48 => ["fog", "雾"],
        51 | 53 | 55 => ["drizzle", "毛毛雨"],
        56 | 57 => ["freezing drizzle", "冻毛毛雨"],
        66 | 67 => ["freezing rain", "冻雨"],
        61 => ["light rain", "小雨"],
        63 => ["rain", "中雨"],
        65 => ["heavy rain", "大雨"],
        71 | 77 => ["light snow", "小雪"],
        73 => ["snow", "中雪"],
        75 => ["heavy snow", "大雪"],
        80..=82 => ["showers", "阵雨"],
        85 | 86 => ["snow showers", "阵雪"],
        95 => ["thunderstorm", "雷雨"],
        // WMO's 96 has slight hail, but Open-Meteo also gives it for any strong storm, with no forecast of hail.
        96 | 97 => ["heavy thunderstorm", "强雷雨"],
        99 => ["thunderstorm with heavy hail", "雷雨伴强冰雹"],
        _ => return None,
    })
}
