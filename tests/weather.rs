//! The bundled weather skills, against a local mock of Open-Meteo.

use jiff::ToSpan;

use crate::support::{guests::run_bundled, open_meteo::today, *};

#[test]
fn a_city_is_found_by_its_name_in_chinese_or_pinyin() {
    let server = open_meteo::start(vec![1]);
    let weather = |status, city: &str| {
        run_bundled(
            status,
            "weather_query",
            json!({"city": city, "forecast_days": 2}),
            &open_meteo::grants(&server),
        )
    };
    for (city, latitude) in [
        ("北京", 39.9),
        ("北京市", 39.9),
        ("beijing", 39.9),
        (" Běi Jīng ", 39.9),
        ("xian", 34.3),
        ("Xi'an", 34.3),
        ("西安市", 34.3),
        ("Springfield，Illinois", 39.8),
    ] {
        assert_eq!(weather(0, city)["output"]["place"]["latitude"], latitude, "{city}");
        let asked = server.received("/v1/forecast").pop().unwrap();
        assert_eq!(
            (asked.parameter("latitude"), asked.parameter("timezone")),
            (latitude.to_string(), "auto".into())
        );
    }

    let (done, (today, tomorrow)) = (weather(0, "北京"), (today(), today() + 1.day()));
    assert_eq!(
        lines(
            &done["output"]["days"],
            &["date", "weather", "low", "high", "rain", "precipitation_chance", "wind_kmh"]
        ),
        [
            format!("{today} | 晴 | -0.5 | 21.5 | false | null | 8.0"),
            format!("{tomorrow} | 中雨 | 9.1 | 15.0 | true | 80 | 31.0")
        ]
    );
    assert_eq!(
        done["summary"],
        format!(
            "北京市: {today} 晴, -0.5 to 21.5°C; {tomorrow} 中雨, 9.1 to 15.0°C, 80% chance of rain or snow. (Open-Meteo.com)"
        )
    );

    let unclear = weather(1, "Springfield");
    assert_eq!(
        line(&unclear, &["state", "question"]),
        r#"needs_input | Which is meant: "Springfield, Missouri" or "Springfield, Illinois"?"#
    );
    assert_problem(&weather(1, "{{ 7*7 }}&count=1"), "CITY_UNKNOWN", "{{ 7*7 }}&count=1");
    assert!(server.received("/v1/search").iter().all(|asked| asked.parameter("count") == "20"));
    assert!(server.received("/v1/search").iter().any(|asked| asked.parameter("name") == "{{ 7*7 }}&count=1"));
}

#[test]
fn air_quality_has_its_level_in_the_callers_language() {
    let server = open_meteo::start(Vec::new());
    let air = |status, city: &str| {
        run_bundled(status, "aqi_query", json!({"city": city}), &open_meteo::grants(&server))
    };
    assert_eq!(
        air(0, "xi an")["summary"],
        "Xi’an at 2026-03-01T09:00: US AQI 151, unhealthy; PM2.5 55.6 µg/m³. (CAMS, by way of Open-Meteo.com)"
    );
    assert_eq!(air(0, "西安")["output"]["level"], "不健康");
    server.respond_with(|received, _| match received.path.as_str() {
        "/v1/search" => open_meteo::answer(received, &[]),
        _ => Reply::Body(r#"{"current": {"time": "2026-03-01T09:00", "us_aqi": null}}"#.into()),
    });
    assert_problem(&air(1, "西安"), "INVALID_RESULT", "us_aqi");
}

#[test]
fn a_customers_key_is_used_only_when_it_is_granted() {
    let (free, paid) = (open_meteo::start(Vec::new()), open_meteo::start(Vec::new()));
    let key = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key, "made-up-key\n").unwrap();
    let mut grants = open_meteo::grants(&free);
    grants.extend(
        open_meteo::grants(&paid).iter().map(|grant| grant.replacen("https://", "https://customer-", 1)),
    );
    let keys = |server: &Upstream| {
        server.received("/").iter().map(|asked| asked.parameter("apikey")).collect::<Vec<_>>()
    };

    run_bundled(0, "aqi_query", json!({"city": "beijing"}), &grants);
    grants.push(format!("--secret=OPEN_METEO_API_KEY=@{}", text(key.path())));
    run_bundled(0, "aqi_query", json!({"city": "beijing"}), &grants);
    assert_eq!(keys(&free), ["", ""]);
    assert_eq!(keys(&paid), ["made-up-key", "made-up-key"]);
}

#[test]
fn when_open_meteo_is_down_the_forecast_degrades_to_seasonal_averages() {
    let server = Upstream::start(|_, _| Reply::Status(502));
    let weather = |status, city: &str| {
        run_bundled(status, "weather_query", json!({"city": city}), &open_meteo::grants(&server))
    };
    let degraded = weather(0, "北京");
    assert_eq!(lines(&degraded["fallbacks"], &["type"]), ["retry", "degrade"]);
    assert!(
        degraded["state"] == "degraded"
            && degraded["summary"]
                .as_str()
                .unwrap()
                .starts_with("Seasonal averages, not a forecast. 北京 is usually")
    );
    assert_eq!(
        lines(&degraded["output"]["days"], &["date", "rain"]),
        [0, 1, 2].map(|day| format!("{} | null", today() + day.days()))
    );
    assert_problem(&weather(1, "Lima"), "SKILL_UNAVAILABLE", "no averages for \"Lima\"");

    let arguments = r#"{"city": "Bei Jing", "from": "2026-06-30", "forecast_days": 2}"#;
    let seasonal = Output::of(&mut skillet(&[
        "run",
        "--json",
        "skills-wasm/weather/weather_seasonal",
        "--args",
        arguments,
    ]))
    .json(0);
    assert_eq!(
        lines(&seasonal["output"]["days"], &["low", "high", "month_precipitation_mm"]),
        ["20 | 31 | 70", "23 | 32 | 170"]
    );
}
