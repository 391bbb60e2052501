//! No name is really looked up here, and every connection is to a listener on loopback.

use std::{io, net::SocketAddr};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    sync::mpsc,
};

use super::*;
use crate::denial::Denial;

fn resolver(networks: &[&str]) -> CheckedResolver {
    CheckedResolver {
        lookup: |name| {
            let found = match name.as_str() {
                "inside.test" => Ok(vec![SocketAddr::from(([127, 0, 0, 1], 0))]),
                _ => Err(io::Error::other("no such name")),
            };
            Box::pin(std::future::ready(found))
        },
        networks: networks.iter().map(|range| range.parse().unwrap()).collect(),
    }
}

fn client(networks: &[&str], proxies: Matcher) -> Client {
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client { resolver: resolver(networks), proxies, http: Pools::default(), https: Pools::default() }
}

fn options() -> ConnectOptions {
    ConnectOptions::new(None, Duration::from_secs(60), None)
}

async fn get(client: &Client, url: &str) -> Result<u16, Error> {
    let request = Request::new(http::Method::GET, url.parse().unwrap());
    Ok(client.send(request, options()).await?.status().as_u16())
}

/// Starts a server that answers each request with `status`. Returns its port and the heads of its requests.
async fn server(status: u16) -> (u16, mpsc::UnboundedReceiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (sender, received) = mpsc::unbounded_channel();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((mut connection, _)) = listener.accept().await {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                head.push(connection.read_u8().await.unwrap().into());
            }
            sender.send(head).unwrap();
            let answer = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
            connection.write_all(answer.as_bytes()).await.unwrap();
        }
    });
    (port, received)
}

#[test]
fn only_public_addresses_need_no_grant_and_fake_ones_where_a_certificate_is_checked() {
    let plain = resolver(&["10.1.0.0/16"]);
    let allows =
        |resolver: &CheckedResolver, address: &str| resolver.allows("api.test", address.parse().unwrap());
    for address in ["93.184.215.14", "2606:4700::1", "10.1.2.3", "::ffff:10.1.2.3"] {
        assert!(allows(&plain, address), "{address}");
    }
    let inside = "127.0.0.1 0.0.0.0 10.2.0.1 169.254.0.7 100.100.0.1 192.168.1.1 255.255.255.255 \
                  ::1 :: fe80::1 fd00::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::";
    for address in inside.split_whitespace() {
        assert!(!allows(&plain, address) && !allows(&plain.with_fake_ips(), address), "{address}");
    }
    assert!(!allows(&plain, "198.19.0.7") && allows(&plain.with_fake_ips(), "198.19.0.7"));
}

#[tokio::test]
async fn a_name_that_resolves_inward_gets_no_connection_and_no_proxy() {
    let (port, mut received) = server(204).await;
    let (proxy, mut proxied) = server(200).await;
    let url = format!("http://inside.test:{port}/");
    for proxy in [String::new(), format!("http://127.0.0.1:{proxy}")] {
        let client = |networks| client(networks, Matcher::builder().all(proxy.clone()).build());
        let refused = get(&client(&[]), &url).await.unwrap_err();
        assert!(matches!(refused, Error::Denied(Denial::Address(..))), "{refused:?}");
        assert!(received.try_recv().is_err());
        assert_eq!(get(&client(&["127.0.0.0/8"]), &url).await.unwrap(), 204);
        assert_eq!(get(&client(&[]), &format!("http://127.0.0.1:{port}/")).await.unwrap(), 204);
        assert!(received.try_recv().is_ok() && received.try_recv().is_ok() && proxied.try_recv().is_err());
    }
}

#[tokio::test]
async fn an_outside_name_goes_through_the_proxy_with_its_login_unless_it_is_exempt() {
    let (port, mut received) = server(403).await;
    let proxies = Matcher::builder().all(format!("http://me:pw@127.0.0.1:{port}")).no("exempt.test").build();
    let client = client(&[], proxies);
    assert_eq!(get(&client, "http://api.test/a?b").await.unwrap(), 403);
    let refused = get(&client, "https://api.test/a").await.unwrap_err();
    assert!(matches!(refused, Error::ConnectionRefused), "{refused:?}");
    for start in ["GET http://api.test/a?b ", "CONNECT api.test:443 "] {
        let head = received.try_recv().unwrap();
        assert!(head.starts_with(start) && head.contains("Basic bWU6cHc="), "{head}");
    }
    assert!(get(&client, "https://exempt.test/").await.is_err() && received.try_recv().is_err());
}
