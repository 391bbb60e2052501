//! The contract test that every vector index must pass.

use std::collections::BTreeSet;

use skillet_encoder::normalise;
use uuid::Uuid;

use super::{IndexLocation, Point};

const WIDTH: usize = 8;

#[cfg(feature = "embedded-qdrant")]
#[test]
fn the_embedded_engine_keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    check(&IndexLocation::Folder(folder.path().into()));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Qdrant server at QDRANT_URL"]
async fn a_qdrant_server_keeps_the_contract() {
    let url = std::env::var("QDRANT_URL").expect("QDRANT_URL names a Qdrant server's gRPC port");
    let prefix = format!("contract_{}", Uuid::new_v4().simple());
    let location = IndexLocation::Server { url: url.clone(), key: None, prefix: prefix.clone() };
    let checked = tokio::task::spawn_blocking(move || check(&location)).await;
    let client = qdrant_client::Qdrant::from_url(&url).skip_compatibility_check().build().unwrap();
    for name in ["one", "other"] {
        client.delete_collection(format!("{prefix}_{name}")).await.unwrap();
    }
    checked.unwrap();
}

/// Returns points on an arc, so that the nearer two numbers are, the nearer their vectors.
fn vector(number: u128) -> Vec<f32> {
    let mut vector = vec![0.0; WIDTH];
    (vector[0], vector[1]) = (number as f32 / 200.0).sin_cos();
    normalise(&mut vector);
    vector
}

fn check(location: &IndexLocation) {
    let id = Uuid::from_u128;
    let point = |number: u128| {
        let domain = [Some("天气 \"and\" more"), Some("b"), None][number as usize % 3].map(String::from);
        Point { id: id(number), skill: "s".into(), domain, vector: vector(number) }
    };
    let open = |name| {
        let index = location.open(name, WIDTH).unwrap();
        index.prepare().unwrap();
        index
    };
    let index = open("one");
    let nearest = |domains: &[&str], limit| {
        let domains: Vec<String> = domains.iter().map(ToString::to_string).collect();
        let hits = index.search(&[vector(0), vector(599)], &domains, limit).unwrap();
        hits.iter().map(|hits| hits.iter().map(Uuid::as_u128).collect()).collect::<Vec<Vec<_>>>()
    };
    assert_eq!((index.count().unwrap(), nearest(&[], 3)), (0, vec![vec![], vec![]]));
    index.upsert(Vec::new()).unwrap();
    index.remove(Vec::new()).unwrap();
    assert!(index.fetch(&[]).unwrap().is_empty());

    // The points fill more than one batch, and some are written twice.
    index.upsert((0..600).map(point).collect()).unwrap();
    index.upsert((0..10).map(point).collect()).unwrap();
    index.prepare().unwrap();
    assert_eq!(index.count().unwrap(), 600);
    assert_eq!(nearest(&[], 3), [[0, 1, 2], [599, 598, 597]]);
    assert_eq!(nearest(&["b"], 2), [[1, 4], [598, 595]]);
    assert_eq!(nearest(&["天气 \"and\" more", "b"], 3), [[0, 1, 3], [598, 597, 595]]);
    assert_eq!(nearest(&["天气"], 3), [[0; 0], []]);

    index.remove(vec![id(1), id(598), id(9999)]).unwrap();
    assert_eq!(nearest(&[], 2), [[0, 2], [599, 597]]);
    assert_eq!(index.fetch(&[id(1), id(2)]).unwrap(), [(id(2), vector(2))].into());
    assert_eq!(open("other").count().unwrap(), 0);

    index.flush();
    drop(index);
    let kept: BTreeSet<Uuid> = open("one").ids().unwrap().into_iter().collect();
    assert_eq!(kept, (0..600).filter(|number| ![1, 598].contains(number)).map(id).collect());
}
