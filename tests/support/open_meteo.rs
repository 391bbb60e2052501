//! A mock of Open-Meteo. It responds in the documented format, with made-up weather.

use jiff::{Timestamp, ToSpan, civil::Date};

use super::{ReceivedRequest, Reply, Upstream, Value, json};

/// Returns today's date in Beijing.
pub fn today() -> Date {
    (Timestamp::now() + 8.hours()).to_string()[..10].parse().unwrap()
}

/// Starts the mock. `wet` lists the rainy days, as offsets from today.
pub fn start(wet: Vec<i64>) -> Upstream {
    Upstream::start(move |received, _| answer(received, &wet))
}

/// Returns the flags that redirect each of Open-Meteo's origins to the mock.
pub fn grants(server: &Upstream) -> Vec<String> {
    ["api", "geocoding-api", "air-quality-api"]
        .map(|host| format!("--allow-http=https://{host}.open-meteo.com={}", server.url))
        .into()
}

pub fn answer(received: &ReceivedRequest, wet: &[i64]) -> Reply {
    let body = match received.path.as_str() {
        "/v1/search" => search(&received.parameter("name"), received.parameter("language") == "zh"),
        "/v1/forecast" => {
            let days = || 0..received.parameter("forecast_days").parse().unwrap();
            let mut daily =
                json!({"time": days().map(|day: i64| (today() + day.days()).to_string()).collect::<Value>()});
            for variable in received.parameter("daily").split(',') {
                let (dry, rainy) = match variable {
                    "weather_code" => (json!(0), json!(63)),
                    "temperature_2m_max" => (json!(21.5), json!(15.0)),
                    "temperature_2m_min" => (json!(-0.5), json!(9.1)),
                    "precipitation_sum" => (json!(0.0), json!(12.4)),
                    "precipitation_probability_max" => (Value::Null, json!(80)),
                    "wind_speed_10m_max" => (json!(8.0), json!(31.0)),
                    _ => return Reply::Status(400),
                };
                daily[variable] =
                    days().map(|day| if wet.contains(&day) { rainy.clone() } else { dry.clone() }).collect();
            }
            json!({"timezone": "Asia/Shanghai", "daily": daily})
        }
        "/v1/air-quality" => {
            json!({"current": {"time": "2026-03-01T09:00", "us_aqi": 151, "pm2_5": 55.6, "pm10": 80.0, "ozone": null}})
        }
        _ => return Reply::Status(404),
    };
    Reply::Body(body.to_string())
}

/// A search of two characters must match a whole name, and a longer one a prefix. A region may follow a comma.
fn search(wanted: &str, chinese: bool) -> Value {
    let places = [
        (["Beijing", "北京"], "Chongqing", 30.7, 0),
        (["Beijing", "北京市"], "Beijing", 39.9, 18_000_000),
        (["Xiangyang", "襄阳"], "Hubei", 32.0, 9_000_000),
        (["Xi’an", "西安"], "Shaanxi", 34.3, 7_000_000),
        (["Springfield", "斯普林菲尔德"], "Missouri", 37.2, 170_000),
        (["Springfield", "斯普林菲尔德"], "Illinois", 39.8, 114_000),
    ];
    let wanted = wanted.to_lowercase();
    let (name, region) = wanted.split_once(", ").unwrap_or((&wanted, ""));
    let matches = |known: &&str| {
        let known = known.to_lowercase().replace('’', "");
        known == name || (name.chars().count() > 2 && known.starts_with(name))
    };
    let found = places.iter().filter(|(names, area, ..)| {
        names.iter().any(matches) && ["", &area.to_lowercase()].contains(&region)
    });
    let results: Vec<Value> = found
        .map(|(names, area, latitude, people)| {
            let mut place = json!({"name": names[usize::from(chinese)], "admin1": area, "latitude": latitude, "longitude": 116.4});
            place.as_object_mut().unwrap().extend((*people > 0).then(|| ("population".into(), json!(people))));
            place
        })
        .collect();
    if results.is_empty() { json!({"generationtime_ms": 0.1}) } else { json!({"results": results}) }
}
