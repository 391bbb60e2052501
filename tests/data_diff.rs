//! `data_diff_reporter`, between a real PostgreSQL and SQLite.

use crate::support::{guests::run_bundled, *};

const SOURCE: &str = "
    create table orders (id int, day date, total numeric, note text, paid boolean);
    insert into orders values
        (1, '2024-03-01', 1.10, 'same', true),
        (2, '2024-03-01', 100.00, 'edge', false),
        (3, '2024-03-01', 100.00, 'past the edge', false),
        (4, '2024-03-01', 12345678901234567890.00, 'large', false),
        (5, '2024-03-02', null, '{{ 7*7 }} | <b>', false),
        (6, '2024-03-01', 1, 'lost', false),
        (8, '2024-03-01', 1, 'twice', false);
    create table wide as select n as id from generate_series(1, 20001) n";
const TARGET: &str = "
    create table orders (ID text, Day text, Total text, Note text, Paid integer, extra text);
    insert into orders values
        ('1', '2024/3/1', '1.1', 'same', 1, ''),
        ('2', '2024年3月1日', '100.01', 'edge', 0, ''),
        ('3', '2024-03-01 00:00:00', '99.989999999999999999', 'past the edge', 0, ''),
        ('4', '2024.3.1', '12345678901234567890.02', 'large', 0, ''),
        ('5', '2024/3/1', '0', '''; drop table orders', 0, ''),
        ('7', '', '', 'new', 0, ''),
        ('8', '', '', 'once', 0, ''),
        ('8', '', '', 'twice', 0, '');
    create table wide as with recursive n(id) as (select 2 union all select id + 1 from n where id < 1500) select id from n";

#[tokio::test]
async fn rows_are_matched_across_spellings_up_to_exactly_the_tolerance() {
    let (source, folder) = (Postgres::start(SOURCE).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("target.db");
    rusqlite::Connection::open(&file).unwrap().execute_batch(TARGET).unwrap();
    let grants =
        [format!("--database=source={}", source.url), format!("--database=target=sqlite:{}", text(&file))];
    let diff = |status, query: &str, key: &str| {
        run_bundled(
            status,
            "data_diff_reporter",
            json!({"source_query": query, "key": [key], "tolerance": 0.01}),
            &grants,
        )
    };

    let done = diff(0, "select * from orders order by 1", "id");
    assert_eq!(
        lines(&done["steps"], &["name"]),
        ["fetch", "source", "target", "normalise", "match", "report"]
    );
    assert_eq!(
        lines(&done["output"]["differences"], &["key", "kind", "column", "source", "target"]),
        [
            "3 | changed | total | 100.00 | 99.989999999999999999",
            "4 | changed | total | 12345678901234567890.00 | 12345678901234567890.02",
            "5 | changed | day | 2024-03-02 | 2024-03-01",
            "5 | changed | total | null | 0",
            "5 | changed | note | {{ 7*7 }} | <b> | '; drop table orders",
            "6 | only in source | null | null | null",
            "8 | rows with this key | null | 1 | 2",
            "7 | only in target | null | null | null",
        ]
    );
    assert_eq!(
        done["summary"],
        "2 rows match, 3 differ, 1 are only in the source and 1 only in the target. Keys with more than one row: 1. Not compared, being on one side only: extra. Equal only within the tolerance: total."
    );
    let report = done["output"]["markdown"].as_str().unwrap();
    for line in [
        r"| 5 | changed | note | {{ 7\*7 }} \| \<b\> | '; drop table orders |",
        "| 4 | changed | total | 12345678901234567890.00 | 12345678901234567890.02 |",
        "| 5 | changed | total | *null* | 0 |",
        "were not compared: extra.",
    ] {
        assert!(report.contains(line), "{line}: {report}");
    }

    let sampled = diff(0, "select id from wide order by id", "id");
    assert_eq!(
        (&sampled["state"], &sampled["degraded"]["cause"]["code"]),
        (&json!("degraded"), &json!("TOO_MANY_ROWS"))
    );
    assert_eq!(
        sampled["summary"],
        "A sample of the first 1,000 rows of each side, not a full comparison. 999 rows match, 0 differ and 2 were not compared."
    );
    assert_problem(&diff(1, "select * from orders", "number"), "PARAM_INVALID", "no column `number`");
    assert_problem(&diff(1, "select * from orders where 1 = 0", "id"), "INVALID_RESULT", "valid_result");
    assert_problem(&diff(1, "delete from orders", "id"), "CAPABILITY_DENIED", "only reads");
    assert_eq!(source.number("select count(*) from orders").await, 7);
}
