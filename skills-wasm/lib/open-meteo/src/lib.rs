//! Finds a city with Open-Meteo's geocoding API, by its name in Chinese, pinyin or English.

use serde::{Deserialize, Serialize};
use skillet_sdk::{Failure, http::Request};

/// The attribution that Open-Meteo's licence, CC BY 4.0, requires wherever the data is shown.
pub const CREDIT: &str = "Open-Meteo.com";

#[derive(Clone, Deserialize, Serialize)]
pub struct Place {
    pub name: String,
    #[serde(rename(deserialize = "admin1"))]
    pub region: Option<String>,
    pub country: Option<String>,
    pub latitude: f64,
    pub longitude: f64,
    pub timezone: Option<String>,
    #[serde(default, skip_serializing)]
    population: u64,
}

impl Place {
    /// A request for this place, with its times in the place's own zone.
    pub fn request(&self, service: &str, endpoint: &str) -> Request {
        request(service, endpoint)
            .query("latitude", self.latitude)
            .query("longitude", self.longitude)
            .query("timezone", "auto")
    }

    fn is_far_from(&self, other: &Self) -> bool {
        (self.latitude - other.latitude).abs() + (self.longitude - other.longitude).abs() > 1.0
    }

    fn label(&self) -> String {
        self.region
            .iter()
            .chain(&self.country)
            .take(1)
            .fold(self.name.clone(), |name, area| format!("{name}, {area}"))
    }
}

/// Finds a city. `city` may end in a comma and a province or country. Among places with one name, a clearly largest
/// one wins.
pub fn find(city: &str) -> Result<Place, Failure> {
    let (name, area) = city
        .split_once([',', '，'])
        .map_or((city, String::new()), |(name, area)| (name, format!(", {}", area.trim())));
    let (name, chinese) = (name.trim(), name.contains(prose::is_han));
    let wanted = prose::city_key(name);
    // A search of two characters matches only a whole name, and a city may be listed with or without its 市.
    let mut spellings = if chinese {
        vec![wanted.clone(), format!("{wanted}市")]
    } else {
        vec![name.to_lowercase(), wanted.clone()]
    };
    spellings.dedup();
    let mut places = Vec::new();
    for spelling in spellings.iter().filter(|_| !wanted.is_empty()) {
        places.extend(search(&format!("{spelling}{area}"), chinese)?);
    }
    if places.iter().any(|place| prose::city_key(&place.name) == wanted) {
        places.retain(|place| prose::city_key(&place.name) == wanted);
    }
    places.sort_by_key(|place| std::cmp::Reverse(place.population));
    let Some(best) = places.first() else {
        let question = if chinese {
            format!("找不到“{city}”。请问是哪个城市？")
        } else {
            format!("No place is named {city:?}. Which city is meant?")
        };
        return Err(Failure::needs_input(question).with_code("CITY_UNKNOWN"));
    };
    match places.iter().find(|other| {
        other.is_far_from(best) && other.population * 2 > best.population && other.label() != best.label()
    }) {
        None => Ok(best.clone()),
        Some(rival) => {
            let (one, other) = (best.label(), rival.label());
            let question = if chinese {
                format!("请问是“{one}”还是“{other}”？")
            } else {
                format!("Which is meant: {one:?} or {other:?}?")
            };
            Err(Failure::needs_input(question).with_code("CITY_UNCLEAR"))
        }
    }
}

/// Builds a request. Paying customers have an API key and separate servers.
fn request(service: &str, endpoint: &str) -> Request {
    match std::env::var("OPEN_METEO_API_KEY").ok().filter(|key| !key.trim().is_empty()) {
        Some(key) => Request::get(&format!("https://customer-{service}.open-meteo.com/v1/{endpoint}"))
            .query("apikey", key.trim()),
        None => Request::get(&format!("https://{service}.open-meteo.com/v1/{endpoint}")),
    }
}

fn search(name: &str, chinese: bool) -> Result<Vec<Place>, Failure> {
    #[derive(Deserialize)]
    struct Found {
        /// The API omits this field when it finds nothing.
        #[serde(default)]
        results: Vec<Place>,
    }
    let request = request("geocoding-api", "search").query("name", name).query("count", 20);
    Ok(request.query("language", if chinese { "zh" } else { "en" }).send()?.json::<Found>()?.results)
}
