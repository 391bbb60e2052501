//! A mock HTTP server that works on raw bytes.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;

use super::Value;

/// An HTTP server on loopback whose responses are raw bytes, so that a test can send any header or truncate a
/// response.
pub struct RawServer {
    pub url: String,
    requests: Arc<Mutex<Vec<RawRequest>>>,
}

#[derive(Clone, Debug)]
pub struct RawRequest {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub json: Value,
    pub at: Instant,
}

impl RawServer {
    pub fn start(mut respond: impl FnMut(&RawRequest) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let received = requests.clone();
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let Some(request) = RawRequest::read(&connection) else { continue };
                received.lock().push(request.clone());
                let _ = connection.write_all(&respond(&request));
            }
        });
        Self { url, requests }
    }

    /// Returns the requests that arrived since this method was last called.
    pub fn requests(&self) -> Vec<RawRequest> {
        std::mem::take(&mut self.requests.lock())
    }
}

impl RawRequest {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    fn read(connection: &TcpStream) -> Option<Self> {
        let (mut reader, mut head) = (BufReader::new(connection), String::new());
        while reader.read_line(&mut head).ok()? > 2 {}
        let mut request = Self { head: head.to_lowercase(), json: Value::Null, at: Instant::now() };
        let mut body = vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        request.json = serde_json::from_slice(&body).unwrap_or_default();
        Some(request).filter(|request| !request.head.is_empty())
    }
}

pub fn response(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    let (body, headers) = (body.as_ref(), headers.iter().map(|header| format!("{header}\r\n")));
    let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n", body.len());
    [head.as_bytes(), headers.collect::<String>().as_bytes(), b"\r\n", body].concat()
}
