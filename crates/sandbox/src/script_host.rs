//! The functions that the adapters for Python and JavaScript import. Their requests go through the same egress
//! session as those of `wasi:http`.

use std::time::Duration;

use bytes::Bytes;
use http::Request;
use http_body_util::Full;
use skillet_egress::Timeouts;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::{cli::WasiCliView, p2::bindings::cli::environment::Host as _};
use wasmtime_wasi_http::{DEFAULT_FORBIDDEN_HEADERS, Error as WasiError};

use self::world::skillet::script::host;
use crate::guest::Guest;

mod world {
    wasmtime::component::bindgen!({ path: "../../skills-wasm/adapters/host.wit", imports: { default: async } });
}

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    host::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl host::Host for Guest {
    async fn send(
        &mut self,
        method: String,
        url: String,
        headers: Vec<(String, Vec<u8>)>,
        body: Vec<u8>,
        timeout_ms: Option<u64>,
    ) -> Result<host::Response, host::Error> {
        // Libraries set headers such as `Host` and `Connection`, which belong to whoever makes the connection.
        let is_allowed =
            |name: &str| DEFAULT_FORBIDDEN_HEADERS.iter().all(|it| !name.eq_ignore_ascii_case(it.as_str()));
        let head = Request::builder().method(&*method).uri(url);
        let head = headers
            .into_iter()
            .filter(|(name, _)| is_allowed(name))
            .fold(head, |head, (name, value)| head.header(name, value));
        let request = head.body(Full::new(Bytes::from(body)));
        let request =
            request.map_err(|error| host::Error { timed_out: false, message: error.to_string() })?;
        let timeouts = Timeouts { connect: None, response: timeout_ms.map(Duration::from_millis) };
        let (head, body) = self
            .outbound
            .send(request, timeouts)
            .await
            .map_err(|error| host::Error {
                timed_out: matches!(error, WasiError::ConnectionTimeout | WasiError::HttpResponseTimeout),
                message: error.to_string(),
            })?
            .into_parts();
        let headers = head.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().into()));
        Ok(host::Response { status: head.status.as_u16(), headers: headers.collect(), body: body.into() })
    }

    async fn environment(&mut self) -> Vec<(String, String)> {
        self.cli().get_environment().unwrap_or_default()
    }
}
