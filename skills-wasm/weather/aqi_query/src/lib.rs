use open_meteo::Place;
use serde::{Deserialize, Serialize};
use skillet_sdk::{Context, Failure};

skillet_sdk::skill!(air_quality);

#[derive(Deserialize)]
struct Arguments {
    city: String,
}

#[derive(Deserialize)]
struct Answer {
    current: Current,
}

#[derive(Deserialize)]
struct Current {
    time: String,
    us_aqi: Option<f64>,
    pm2_5: Option<f64>,
    pm10: Option<f64>,
    ozone: Option<f64>,
}

#[derive(Serialize)]
struct Output {
    place: Place,
    time: String,
    us_aqi: Option<u32>,
    level: Option<&'static str>,
    pm2_5: Option<f64>,
    pm10: Option<f64>,
    ozone: Option<f64>,
    source: String,
}

fn air_quality(arguments: Arguments, _: &Context) -> Result<Output, Failure> {
    let place = open_meteo::find(&arguments.city)?;
    let request = place.request("air-quality-api", "air-quality");
    let Current { time, us_aqi, pm2_5, pm10, ozone } =
        request.query("current", "us_aqi,pm2_5,pm10,ozone").send()?.json::<Answer>()?.current;
    let us_aqi = us_aqi.map(|index| index.round() as u32);
    let level = us_aqi.map(|index| level(index)[usize::from(arguments.city.contains(prose::is_han))]);
    Ok(Output {
        place,
        time,
        us_aqi,
        level,
        pm2_5,
        pm10,
        ozone,
        source: format!("CAMS, by way of {}", open_meteo::CREDIT),
    })
}

/// Returns the band of the US index, in English and Chinese. China's index is computed differently, and has other
/// names.
fn level(index: u32) -> [&'static str; 2] {
    match index {
        0..=50 => ["good", "良好"],
        51..=100 => ["moderate", "中等"],
        101..=150 => ["unhealthy for sensitive groups", "对敏感人群不健康"],
        151..=200 => ["unhealthy", "不健康"],
        201..=300 => ["very unhealthy", "非常不健康"],
        _ => ["hazardous", "危险"],
    }
}
