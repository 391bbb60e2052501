//! Adapts `wasi:http` to an egress session, which holds all of the policy.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use skillet_egress::{Error, Session, Timeouts, UpstreamFailure, denial::Denial as HttpDenial};
use wasmtime_wasi_http::{Error as WasiError, RequestOptions, WasiBody, WasiHttpHooks};

use crate::denial::{Denial, LastDenial};

type Transfer = Box<dyn Future<Output = Result<(), WasiError>> + Send>;

pub(crate) struct HttpAdapter {
    pub session: Arc<Session>,
    pub last_denial: LastDenial,
}

impl HttpAdapter {
    pub fn send<B>(
        &self,
        request: Request<B>,
        timeouts: Timeouts,
    ) -> impl Future<Output = Result<Response<Bytes>, WasiError>> + use<B>
    where
        B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + Unpin + 'static,
    {
        let (sending, last_denial) = (self.session.clone().send(request, timeouts), self.last_denial.clone());
        async move {
            let result = sending.await;
            if UpstreamFailure::caused(&result) {
                last_denial.forget_missing_file();
            }
            result.map_err(|error| to_wasi_error(error, &last_denial))
        }
    }
}

impl WasiHttpHooks for HttpAdapter {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Transfer,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Transfer), WasiError>> + Send> {
        let options = options.unwrap_or_default();
        let timeouts = Timeouts { connect: options.connect_timeout, response: options.first_byte_timeout };
        let sending = self.send(request, timeouts);
        Box::new(async move {
            let response = sending.await?.map(|body| Full::new(body).map_err(Into::into).boxed_unsync());
            Ok((response, Box::new(async { Ok(()) }) as Transfer))
        })
    }
}

/// WASI's errors cannot say why a request was denied, so the reason is kept in `last_denial`.
fn to_wasi_error(error: Error, last_denial: &LastDenial) -> WasiError {
    match error {
        Error::Denied(denial) => {
            let error = match denial {
                HttpDenial::ByteLimit(limit) => WasiError::HttpResponseBodySize(Some(limit)),
                _ => WasiError::HttpRequestDenied,
            };
            last_denial.set(Denial::Http(denial));
            error
        }
        Error::InvalidUrl => WasiError::HttpRequestUriInvalid,
        Error::InvalidMethod => WasiError::HttpRequestMethodInvalid,
        Error::RequestBody(error) => error.downcast().map_or(WasiError::InternalError(None), |error| *error),
        Error::Configuration => WasiError::ConfigurationError,
        Error::HostNotFound => WasiError::DestinationNotFound,
        Error::ConnectionRefused => WasiError::ConnectionRefused,
        Error::ConnectionTimeout => WasiError::ConnectionTimeout,
        Error::Tls => WasiError::TlsProtocolError,
        Error::ConnectionTerminated => WasiError::ConnectionTerminated,
        Error::ResponseIncomplete => WasiError::HttpResponseIncomplete,
        Error::ResponseTimeout => WasiError::HttpResponseTimeout,
        Error::Internal(message) => WasiError::InternalError(Some(message)),
    }
}
