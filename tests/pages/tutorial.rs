//! Follows `docs/tutorial.md`.

use std::fs;

use super::reader::{DEFAULT_ADDRESS, follow};
use crate::support::*;

const SHOP_PORT: &str = "8000";

#[tokio::test]
async fn each_command_prints_what_the_page_shows_and_the_call_is_in_the_console() {
    let ports = free_ports(2);
    let address = format!("127.0.0.1:{}", ports[0]);
    let page = fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let page = page.replace(SHOP_PORT, &ports[1].to_string()).replace(DEFAULT_ADDRESS, &address);
    let home = tempfile::tempdir().unwrap();
    let _servers = follow(&page, home.path(), &address).await;

    let calls_url = format!("http://{address}/console/calls");
    assert!(page.contains(&calls_url));
    let calls = fetch(&calls_url).await;
    let links: Vec<_> = calls.split("href=\"/console/calls/").skip(1).collect();
    assert_eq!(links.len(), 2, "{calls}");
    let timeline = fetch(&format!("{calls_url}/{}", links[0].split('"').next().unwrap())).await;
    for text in ["shipping_quote", "Fallback: retry", "Attempt 2"] {
        assert!(page.contains(&format!("`{text}`")) && timeline.contains(text), "{text} in {timeline}");
    }
}

async fn fetch(url: &str) -> String {
    http_client().get(url).send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}
