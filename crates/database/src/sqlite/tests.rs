//! Tests that SQLite's lenient handling of names, types and encodings hides no mistake.

use std::{pin::Pin, sync::Arc, time::Duration};

use rusqlite::Connection;
use serde_json::Value;
use skillet_skill::{Code, Failure, Lease};
use tempfile::NamedTempFile;

use crate::{Databases, Query};

const TABLES: &str = "
    create table item (id integer primary key, code text, price real, qty int, doc json, hash blob, day date, any);
    insert into item values (1, '5', 1.5, 10, '[1]', x'00ff', '2031-01-02', 1), (2, '10', 2.5, 20, null, null, null, null);
    create view cheap as select id, code from item;
    create view worth (total) as select sum(price * qty) from item;
    create virtual table notes using fts5(body); insert into notes values ('hello');
    create table legacy (name text); insert into legacy values (cast(x'636166e9' as text))";

pub(super) struct Shop(pub NamedTempFile);

impl Shop {
    fn new() -> Self {
        Self::with(TABLES)
    }

    pub fn with(tables: &str) -> Self {
        let file = NamedTempFile::new().unwrap();
        Connection::open(&file).unwrap().execute_batch(tables).unwrap();
        Self(file)
    }

    pub async fn output(
        &self,
        sql: &str,
        params: &str,
        lease: Option<Arc<dyn Lease>>,
    ) -> Result<Value, Failure> {
        let (mut databases, name) = (Databases::default(), "shop".parse::<skillet_skill::Name>().unwrap());
        databases.add(name.clone(), &format!("sqlite:{}", self.0.path().display())).unwrap();
        let timeout = Duration::from_secs(if lease.is_some() { 1 } else { 60 });
        let params = serde_json::from_str(params).unwrap();
        let query = Query {
            skill: "test".into(),
            sql: sql.into(),
            params,
            max_rows: 9,
            may_write: true,
            timeout,
            lease,
        };
        Ok(serde_json::from_slice(&databases.run(&name, query).await?).unwrap())
    }

    pub async fn run(
        &self,
        sql: &str,
        params: &str,
        lease: Option<Arc<dyn Lease>>,
    ) -> Result<String, Failure> {
        let output = self.output(sql, params, lease).await?;
        let cells =
            output["rows"].as_array().unwrap().iter().flat_map(|row| row.as_object().unwrap().values());
        Ok(cells.map(Value::to_string).collect::<Vec<_>>().join(" "))
    }
}

#[tokio::test]
async fn a_mistake_is_refused_and_changes_nothing() {
    let shop = Shop::new();
    let before = std::fs::read(&shop.0).unwrap();
    for (sql, params, words) in [
        (r#"delete from item where "cod" <> '5'"#, "[]", "no such column"),
        ("delete from item where id not in ($1)", "[[1]]", "json_each($1)"),
        ("delete from item where id not in (select $1)", "[[1]]", "$1 is a list"),
        ("delete from item where code <> coalesce(?, '')", r#"[{"a": 1}]"#, "$1 is an object"),
        (
            "delete from item where code not in (select value from json_each($1))",
            "[[5, 10]]",
            "`code` is a text",
        ),
        ("delete from item where code > 9", "[]", "`9` is compared with a text"),
        ("delete from item where code = 05", "[]", "compared with a text"),
        ("select * from cheap c where c.code between $1 and $2", "[1, 7]", "$1 is compared with a text"),
        ("select * from item where code > qty * 2", "[]", "`code` is a text"),
        ("select * from item where strftime('%Y', day) = 2031", "[]", "compared with a text"),
        ("select * from item where qty < $1", r#"["many"]"#, "no number"),
        ("select count(*) as n from item having n > '1'", "[]", "`'1'` is a text"),
        ("select 1 from item where doc ->> 0 > $1", r#"["0"]"#, "unknown type"),
        ("select sum(code) from item", "[]", "`code` is a text"),
        ("select date('now') - 7", "[]", "used as a number"),
        ("select cast($1 as integer)", r#"["12 boxes"]"#, "no number"),
        ("select 1 from item where price * 2 < $1", "[3.00000000000000000001]", "more digits"),
        ("select 1 from item where id = $1", "[18446744073709551617]", "more digits"),
        ("select 1 from item where id = 18446744073709551617", "[]", "more digits"),
        ("select 1 from item where price < $1", "[1e999]", "more digits"),
        ("update item set price = $1", "[9007199254740993]", "more digits"),
        ("insert into item (price) values ($1)", r#"["0.12345678901234567890"]"#, "more digits"),
        ("update item set qty = $1", r#"[""]"#, "no number"),
        ("update item set qty = qty * 9223372036854775807", "[]", "more than 64 bits"),
        ("update or ignore item set qty = price", "[]", "not a whole number"),
        ("update item set price = price * 1e308 * 10", "[]", "not a finite number"),
        ("insert into item (price) select day from item", "[]", "`price` would get"),
        ("select name from legacy", "[]", "`name` holds a text that is not UTF-8"),
        ("select $2::int, $1::int", "[1, 2]", "not `$2::int`"),
        ("select $2, ?1", "[1, 2]", "write parameters as"),
    ] {
        let refused = shop.run(sql, params, None).await.expect_err(sql);
        assert!(refused.problem.message.contains(words), "{sql}: {}", refused.problem.message);
    }
    assert!(before == std::fs::read(&shop.0).unwrap());
}

#[tokio::test]
async fn a_parameter_takes_the_type_of_its_use() {
    let shop = Shop::new();
    for (sql, params, cells) in [
        ("select count(*) from item having count(*) > $1", r#"["1"]"#, "2"),
        ("select total from worth where total > $1", r#"["9"]"#, "65.0"),
        ("select body from notes where notes match $1", r#"["hello"]"#, r#""hello""#),
        ("insert into notes values ($1)", "[5]", ""),
        ("update item set (qty, day) = (select 20, 'never') where id = 2 returning id", "[]", "2"),
        ("select id from item where qty + 0 > ? and code = ?", r#"["15", 10]"#, "2"),
        ("select id from item where id = $1 or code = $1", r#"["10"]"#, "2"),
        ("select id from item where code = 5 and strftime('%Y', day) = $1", "[2031]", "1"),
        ("select id from item where cast(code as numeric) > $1", "[9]", "2"),
        ("select id from item where $1 is null or id not in (select value from json_each($1))", "[[1]]", "2"),
        ("select id from item where doc = $1 and day > '2031-01-01'", "[[1]]", "1"),
        ("select hash from item where hash = $1", r#"["\\x00ff"]"#, r#""\\x00ff""#),
        ("select id from item where price > cast($1 as real)", "[2.00000000000000000001]", "2"),
        (
            "select 9e999, -9e999, -9223372036854775808",
            "[]",
            r#""Infinity" "-Infinity" -9223372036854775808"#,
        ),
        ("select cast(name as blob) from legacy", "[]", r#""\\x636166e9""#),
        (
            "select strftime('%s', day) - strftime('%s', day, '-1 day') from item limit $1",
            r#"["1"]"#,
            "86400",
        ),
        (
            "insert into item values (3, $1, $2, $3, $4, $5, null, $6) returning code, price, qty, doc, typeof(hash), any",
            r#"[19.90, "2.5", 3.0, {"a": 1.10}, "\\x01", 98765432109876543210.10]"#,
            r#""19.90" 2.5 3 "{\"a\":1.10}" "blob" "98765432109876543210.10""#,
        ),
        (
            "insert into item (id) values (1) on conflict do update set code = $1 returning code",
            "[18446744073709551617]",
            r#""18446744073709551617""#,
        ),
    ] {
        assert_eq!(
            shop.run(sql, params, None).await.map_err(|failure| failure.problem.message),
            Ok(cells.into()),
            "{sql}"
        );
    }
}

#[tokio::test]
async fn nothing_is_committed_without_the_lease() {
    struct Lost;
    impl Lease for Lost {
        fn is_fresh(&self) -> bool {
            false
        }

        fn confirm(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
            Box::pin(std::future::pending())
        }
    }
    let shop = Shop::new();
    let failure = shop.run("delete from item", "[]", Some(Arc::new(Lost))).await.unwrap_err();
    assert_eq!((failure.problem.code, failure.in_doubt), (Code::TIMEOUT, false));
    assert_eq!(shop.run("update item set qty = 0 returning id", "[]", None).await.unwrap(), "1 2");
}
