//! Reads from a worker's metrics whether it is running any call.

use std::{net::Ipv4Addr, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

const GAUGE: &str = "skillet_worker_busy_slots";
const TIMEOUT: Duration = Duration::from_secs(1);

/// A worker that does not answer counts as idle.
pub(super) async fn is_busy(metrics_port: u16) -> bool {
    let scrape = async {
        let mut connection = TcpStream::connect((Ipv4Addr::LOCALHOST, metrics_port)).await?;
        connection.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
        let mut page = String::new();
        connection.read_to_string(&mut page).await.map(|_| page)
    };
    let Ok(Ok(page)) = timeout(TIMEOUT, scrape).await else { return false };
    let mut values =
        page.lines().filter(|line| line.starts_with(GAUGE)).filter_map(|line| line.rsplit(' ').next());
    values.any(|value| value.parse::<f64>().is_ok_and(|calls| calls > 0.0))
}
