//! Follows `docs/guides/refunds.md` through a copy of `examples/support`, and runs the example's drill.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::Value;

use super::reader::{DEFAULT_ADDRESS, follow};
use crate::support::*;

const SHOP_PORT: &str = "8642";

#[tokio::test]
async fn each_command_prints_what_the_page_shows_and_the_shop_refunds_no_order_twice() {
    let ports = free_ports(2);
    let (address, shop_port) = (format!("127.0.0.1:{}", ports[0]), ports[1].to_string());
    let page = fs::read_to_string(repository().join("docs/guides/refunds.md")).unwrap();
    let page = page.replace(SHOP_PORT, &shop_port).replace(DEFAULT_ADDRESS, &address);
    let home = tempfile::tempdir().unwrap();
    copy_example(&repository().join("examples/support"), &home.path().join("examples/support"), &shop_port);

    let _servers = follow(&page, home.path(), &address).await;

    // The drill has judged the ledger too, but this check does not depend on the drill's checker.
    let ledger = http_client().get(format!("http://127.0.0.1:{shop_port}/refunds")).send().await.unwrap();
    let ledger: Vec<Value> = serde_json::from_slice(&ledger.bytes().await.unwrap()).unwrap();
    let orders: Vec<u64> = ledger.iter().map(|refund| refund["order"].as_u64().unwrap()).collect();
    let distinct: BTreeSet<u64> = orders.iter().copied().collect();
    assert_eq!(orders.len(), distinct.len());
    let drilled = distinct.range(1001..=2000).count();
    assert!(drilled > 900, "only {drilled} orders were refunded");
}

fn copy_example(from: &Path, to: &Path, shop_port: &str) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        // A reader's own run leaves hidden data in the folder.
        if entry.file_name().to_string_lossy().starts_with(['.', '_']) {
            continue;
        } else if entry.path().is_dir() {
            copy_example(&entry.path(), &target, shop_port);
        } else {
            fs::write(target, fs::read_to_string(entry.path()).unwrap().replace(SHOP_PORT, shop_port))
                .unwrap();
        }
    }
}
