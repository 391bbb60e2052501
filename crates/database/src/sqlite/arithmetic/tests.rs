//! Arithmetic gives PostgreSQL's value, or a refusal.

use bigdecimal::{BigDecimal, RoundingMode};
use rusqlite::Connection;

use crate::sqlite::tests::Shop;

const TABLES: &str = "
    create table orders (id integer primary key, total decimal(10, 2), refunded numeric, weight real, qty int, any);
    insert into orders values (1, 30.30, 0, 0.1, 7, 0.1), (2, 10.00, 0.1, 0.2, 0, 0.2), (3, 0.1, 0.2, null, 2, null);
    create index by_total on orders (total);
    create table tally (id integer primary key, total integer); insert into tally values (2, 10);
    create unique index by_pair on tally (total / 2);
    create table dirty (n numeric, r real); insert into dirty values (0.30000000000000004, 1), (100, 2), ('n/a', 'n/a');
    create view Owed (id, Rest) as select id, total - refunded from orders;
    create view quarters as select id, rest / 4, cast(rest as integer) as whole from owed;
    create view ids as select refunded + 0.1 from orders;
    create trigger forgive instead of delete on owed begin delete from orders where id = old.id; end;
    create virtual table notes using fts5(body); insert into notes values ('hello'), ('world'), ('again')";

async fn assert_cells(shop: &Shop, cases: &[(&str, &str)]) {
    for (sql, cells) in cases {
        let answer = shop.run(sql, "[]", None).await.map_err(|failure| failure.problem.message);
        assert_eq!(answer.as_deref(), Ok(*cells), "{sql}");
    }
}

#[tokio::test]
async fn an_order_is_refunded_to_its_last_cent_and_no_further() {
    let shop = Shop::with(TABLES);
    let refund = "update orders set refunded = refunded + $2 where id = $1 and refunded + $2 <= total returning refunded";
    for (amount, refunded) in [("0.1", "0.1"), ("0.2", "0.3"), ("\"30\"", "30.3"), ("0.01", "")] {
        assert_eq!(shop.run(refund, &format!("[1, {amount}]"), None).await.unwrap(), refunded);
    }
    let paged = "select id + ? from orders order by id limit ? - 1, ?";
    assert_eq!(shop.run(paged, "[0.5, 3, 1]", None).await.unwrap(), "3.5");
}

#[tokio::test]
async fn each_kind_of_number_is_computed_in_its_own_way() {
    let cases = [
        (
            "select 0.3 - 0.1 - 0.2, 1.1 * 1.1, -(0.1 + 0.2), 7 / 2, -7 % 2, 1 + null",
            "0.0 1.21 -0.3 3 -1 null",
        ),
        (
            "select total / 4, total % 0.3, -total / 4, abs(total) / 4 from orders where id = 2",
            "2.5 0.1 -2.5 2.5",
        ),
        (
            "select weight + 0.2, any + 0.2, qty / 2, total % 7 from orders where id = 1",
            "0.30000000000000004 0.3 3 2.3",
        ),
        (
            "select sum(refunded), avg(refunded), total(any), sum(weight), sum(qty) / 2 from orders",
            "0.3 0.1 0.3 0.30000000000000004 4",
        ),
        ("select sum(total), avg(total), total(total) from orders where id = 0", "null null 0.0"),
        ("select sum(distinct refunded + id % 2 * 0.1) filter (where id * 0.1 <= 0.3) from orders", "0.4"),
        ("select sum(refunded) over (order by id rows 1 preceding) from orders", "0 0.1 0.3"),
        (
            "select sum(total) over w from orders window w as (order by -id rows between 1 following and 1 following)",
            "10 30.3 null",
        ),
        (
            "select round(1.005, 2), round(-2.5), round(1250, -2), round(0.1, 999999999999)",
            "1.01 -3.0 1300.0 0.1",
        ),
        (
            "select 10.0 / 3, 10.0 / 3 * 3, (select 10.0 / 3) * 7",
            "3.3333333333333335 10.0 23.333333333333336",
        ),
        ("select round(sum(n), 2), cast(sum(n) as real) from dirty where r < 3", "100.3 100.3"),
        (
            "select round(123456789.12 * 1.23456789 * 1.07, 2), 1.00000000000000000001 - 1",
            "163084892.79 1e-20",
        ),
        ("select 9007199254740992.0 + 1, 9223372036854775806 + 1", "9007199254740993 9223372036854775807"),
        (
            "select cast(' 12 ' as integer), cast('10' as numeric) / 4, cast(1.005 as numeric(3, 2))",
            "12 2.5 1.01",
        ),
        ("select cast(2.7 - 2.7 % 1 as integer), cast(round(2.7) as integer), 1 / nullif(0, 0)", "2 3 null"),
        (
            "select case when qty = 0 then 0 else 14 / qty end, iif(1, 1, 1 / 0) from orders where id < 3",
            "2 1 0 1",
        ),
        ("select rank * 1.1 < 0, julianday('2031-01-02 01:00') * 1.1 > 0 from notes('hello')", "1 1"),
    ];
    assert_cells(&Shop::with(TABLES), &cases).await;
}

#[tokio::test]
async fn a_type_follows_its_column_through_every_clause() {
    let cases = [
        ("select o.total / 4, main.tally.total / 4 from orders o cross join tally using (id)", "2.5 2"),
        ("select (select total / 4 from tally), total / 4 from orders where id = 2", "2 2.5"),
        (
            "select coalesce(max(total), 0) / 4, (select min(total) from tally) / 4 from orders where id = 2",
            "2.5 2",
        ),
        ("select total as t from orders where t / 4 = 2.5 and x'00' is distinct from total", "10"),
        (
            "select x / 4 from (select total as x from tally union all select total from orders where id = 0)",
            "2.5",
        ),
        (
            "with a as (select x / 4 from b), b(i, x) as (select * from (select 2 as id) natural join (select id, total from orders)) select * from a",
            "2.5",
        ),
        (
            "with recursive n(x) as (select total from orders where id = 2 union all select x / 4 from n where x > 1) select x from n",
            "10 2.5 0.625",
        ),
        (r#"select "SUM( refunded )" from (select SUM( refunded ) from orders)"#, "0.3"),
        ("select id + 1 from tally union select 1 order by id + 1", "1 3"),
        ("select id from orders left join (select 0.3 as x) on refunded + 0.1 = x where x not null", "3"),
        ("select rest, main.owed.rest * 3 from main.OWED where id = 3", "-0.1 -0.3"),
        (
            "with orders as (select 1), owed as (select 2) select * from quarters q where q.id = 2",
            "2 2.475 9",
        ),
        (
            "select * from (select id * 2 from orders order by id limit (select 1 limit 0, 1), min(2, 3)) /* both */ limit 1, 5; -- one",
            "6",
        ),
        ("select 0.3 in ids, 0.3 in (select * from ids)", "1 1"),
        (
            "insert into tally values (5, 11) on conflict (total / 2) do update set total = excluded.total / 2 returning total",
            "5",
        ),
        (
            "update orders as o set refunded = o.total / t.total / 4 from tally t where t.id = o.id returning orders.total / 4, refunded",
            "2.5 0.5",
        ),
        ("delete from owed where id = 1 + 2 returning id", "3"),
        ("delete from orders where total / 4 = 2.5 returning id", "2"),
    ];
    assert_cells(&Shop::with(TABLES), &cases).await;
}

#[tokio::test]
async fn a_stored_decimal_is_rounded_to_the_scale_of_its_column() {
    let cases = [
        (
            "update orders set total = total / 3, refunded = total / 16 where id = 2 returning total, refunded",
            "3.33 0.625",
        ),
        ("update orders set (qty, total) = (1, 1.005) where id = 2 returning total", "1.01"),
        ("update orders set (total, qty) = (select total * 1.5, qty) where id = 2 returning total", "1.52"),
        (
            "insert into orders (total, any) values (2.675, 2.675), (null, 'a') returning total, any",
            r#"2.68 2.675 null "a""#,
        ),
        (
            "insert into orders select 9, 0.125, * from (select 0.125, 1, 2, 3) returning total, refunded",
            "0.13 0.125",
        ),
        (
            "insert into orders (id, total) values (9, 1) on conflict do update set total = excluded.total / 8 + total returning total",
            "0.26",
        ),
        (
            "insert into orders (id, total) select 10 + id, 1 from orders order by id limit 1, 2 returning id, total",
            "12 1 13 1",
        ),
    ];
    assert_cells(&Shop::with(TABLES), &cases).await;
}

#[tokio::test]
async fn what_has_no_right_value_is_refused_and_changes_nothing() {
    let shop = Shop::with(TABLES);
    let before = std::fs::read(&shop.0).unwrap();
    for (sql, words) in [
        ("update or ignore orders set total = total / qty", "division by zero"),
        ("select 1 % 0", "division by zero"),
        ("select total / 0.0 from orders", "division by zero"),
        ("select weight / 0 from orders", "division by zero"),
        ("select 9223372036854775807 + 1", "more than 64 bits"),
        ("select -(-9223372036854775807 - 1)", "more than 64 bits"),
        ("select cast(1e30 as integer)", "more than 64 bits"),
        ("select sum(9223372036854775807) from orders", "more digits"),
        ("select 123456789.12 * 1.23456789 * 1.07", "round(…, 2)"),
        ("select sum(n) from dirty where r < 3", "round(…, 2)"),
        ("select cast('ab' || 'c' as integer)", "`abc` is no number"),
        ("select cast('12' || 'x' as numeric)", "`12x` is no number"),
        ("select cast('1e' || '999999999' as numeric) + 1", "more digits"),
        ("select cast(2.7 as integer)", "round(x)"),
        ("select cast(99.995 as numeric(4, 2))", "too large for numeric(4, 2)"),
        ("update orders set total = total * 1e7", "too large for numeric(10, 2)"),
        ("select cast('2031-01-02' as date)", "date(…)"),
        ("select sum(n) from dirty", "`n/a` is no number"),
        ("select avg(r) from dirty", "`n/a` is no number"),
        ("select abs(n) from dirty", "`n/a` is no number"),
        ("select r * 2 from dirty", "`n/a` is no number"),
        ("select x'31' + 1", "a blob"),
    ] {
        let refused = shop.run(sql, "[]", None).await.expect_err(sql);
        assert!(refused.problem.message.contains(words), "{sql}: {}", refused.problem.message);
    }
    assert!(before == std::fs::read(&shop.0).unwrap());
}

#[test]
fn what_the_parser_cannot_read_runs_only_without_arithmetic() {
    assert!(super::syntax::refuse_arithmetic("select *, count(*), total, t.* from t", "it").is_ok());
    for sql in ["select a * b", "select Sum(a)", "select a - 1", "select cast(a as int)"] {
        assert!(super::syntax::refuse_arithmetic(sql, "it").is_err(), "{sql}");
    }
}

#[tokio::test]
async fn the_rewrite_shows_in_no_name_plan_or_definition() {
    let shop = Shop::with(TABLES);
    let output =
        shop.output("select total+1, Sum( qty ), q.* from orders, quarters q", "[]", None).await.unwrap();
    assert_eq!(output["columns"].to_string(), r#"["total+1","Sum( qty )","id","rest / 4","whole"]"#);
    for (query, index) in [
        ("select qty + 1 from orders where total = 0.1 + 0.2", "INDEX by_total"),
        ("select * from quarters where id = 1 + 1", "INTEGER PRIMARY KEY"),
    ] {
        let plan = shop.run(&format!("explain query plan {query}"), "[]", None).await.unwrap();
        assert!(plan.contains(index) && !plan.contains("SCAN"), "{plan}");
    }
    for definition in [
        "create table copy as select sum(refunded) from orders",
        "create table fresh (a int default (1 + 1) check (a - 1 > 0), b as (a * 2))",
        "create view twice as select total * 2 from orders",
        "create index doubled on orders (total * 2)",
        "create trigger bump after insert on fresh begin update tally set total = total + 1; end",
    ] {
        shop.run(definition, "[]", None).await.unwrap();
    }
    let owner = Connection::open(&shop.0).unwrap();
    assert_eq!(owner.query_one(r#"select copy."sum(refunded)" from copy"#, [], |row| row.get(0)), Ok(0.3));
    let ours = "select count(*) from sqlite_schema where sql like '%skillet%'";
    assert_eq!(owner.query_one(ours, [], |row| row.get(0)), Ok(0));
}

#[tokio::test]
async fn random_decimals_agree_with_bigdecimal() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut decimal = || BigDecimal::new((random.i64(-99_999..99_999) * 2 + 1).into(), random.i64(0..7));
    let (mut sum, mut rows) = (BigDecimal::from(0), Vec::new());
    for id in 0..2000 {
        let (a, b) = (decimal(), decimal());
        sum += &a;
        let quotient = (&a / &b).with_scale_round(3, RoundingMode::HalfUp);
        rows.push(format!(
            "({id}, {a}, {b}, {}, {}, {}, {}, {quotient}, {sum})",
            &a + &b,
            &a - &b,
            &a * &b,
            &a % &b
        ));
    }
    let columns = ["a", "b", "plus", "minus", "times", "rest", "quotient", "running"].join(" numeric, ");
    let shop = Shop::with(&format!(
        "create table t (id int, {columns} numeric); insert into t values {}",
        rows.join(", ")
    ));
    let agreeing = "select sum(a + b = plus), sum(a - b = minus), sum(a * b = times), sum(a % b = rest),
        sum(round(a / b, 3) = quotient), sum(so_far = running) from (select *, sum(a) over (order by id) as so_far from t)";
    assert_cells(&shop, &[(agreeing, "2000 2000 2000 2000 2000 2000")]).await;
}
