//! Uses sessions with no guest, as a step would. Mocks answer every request.

use http_body_util::Full;
use skillet_skill::{
    Manifest,
    cases::{self, HttpMock, NetworkError},
};

use super::*;
use crate::{Egress, Mocks, OutageKind};

/// Opens a session that may send two requests, and 10 bytes, to a shop. The shop's paths name its replies.
fn open(effects: Effects) -> (Arc<Session>, Arc<Mocks>) {
    open_during(None, effects)
}

fn open_during(outage: Option<Arc<InjectedOutage>>, effects: Effects) -> (Arc<Session>, Arc<Mocks>) {
    let origin: Origin = "https://shop.test".parse().unwrap();
    let status = |status| Ok(cases::MockResponse { status, ..Default::default() });
    let replies = [
        ("ok", status(200)),
        ("bad", status(400)),
        ("reset", Err(NetworkError::Reset)),
        ("down", Err(NetworkError::Refused)),
    ];
    let replies = replies.map(|(path, answer)| HttpMock {
        url: format!("{origin}/{path}").parse().unwrap(),
        method: None,
        times: None,
        delay: Duration::ZERO,
        answer,
    });
    let grants = Grants { http: [(origin.clone(), origin.clone())].into(), ..Grants::default() };
    let mocks = Arc::new(Mocks::new(grants, replies.into(), None));
    let limits = Manifest::parse(b"{name: shop, version: 1.0.0, description: Orders.}").unwrap().limits;
    let run = RunContext {
        arguments: "{}",
        idempotency_key: "call",
        attempt: 1,
        subject: None,
        limits: RunLimits { http_requests: 2, http_bytes: 10, ..limits },
        needs: &[Grant::Http(origin)].into(),
        effects,
        mocks: Some(&mocks),
        outage,
        lease: None,
        write_log: None,
        other_keys: None,
        request_log: None,
        step: "",
    };
    (Egress::new(Grants::default()).unwrap().session(&run), mocks.clone())
}

async fn post(session: &Arc<Session>, url: &str, body: &'static str) -> Result<Response<Bytes>, Error> {
    let request = Request::post(url).body(Full::new(Bytes::from(body))).unwrap();
    session.clone().send(request, Timeouts::default()).await
}

#[tokio::test]
async fn a_request_beyond_the_grants_or_the_limits_is_not_sent() {
    let (reader, mocks) = open(Effects::None);
    assert!(matches!(post(&reader, "https://shop.test/ok", "").await, Err(Error::Denied(Denial::Method(_)))));
    assert!(mocks.log().requests.is_empty());

    let (writer, mocks) = open(Effects::Idempotent);
    assert!(matches!(
        post(&writer, "https://other.test/ok", "").await,
        Err(Error::Denied(Denial::Origin(_)))
    ));
    let too_large = post(&writer, "https://shop.test/ok", "eleven byte").await;
    assert!(matches!(too_large, Err(Error::Denied(Denial::ByteLimit(10)))));
    assert!(matches!(
        post(&writer, "https://shop.test/ok", "").await,
        Err(Error::Denied(Denial::RequestLimit(2)))
    ));
    assert!(mocks.log().requests.is_empty());
}

#[tokio::test]
async fn a_write_carries_a_key_and_is_in_doubt_only_if_the_server_may_have_acted() {
    // Each pair is the doubt after an unforeseen failure, and after a deliberate one.
    for (path, in_doubt) in
        [("ok", [true, false]), ("bad", [false, false]), ("down", [false, false]), ("reset", [true, true])]
    {
        let (session, mocks) = open(Effects::Idempotent);
        let _ = post(&session, &format!("https://shop.test/{path}"), "{}").await;
        let activity = session.take_activity();
        assert_eq!([false, true].map(|deliberate| activity.is_in_doubt(deliberate)), in_doubt, "{path}");
        assert!(mocks.log().requests[0]["headers"][IDEMPOTENCY_KEY].as_str().unwrap().starts_with("call."));
    }
}

#[tokio::test]
async fn a_request_whose_reply_is_dropped_is_delivered_and_left_in_doubt() {
    for (method, path, reads, is_dropped) in [
        (Method::POST, "ok", false, true),
        (Method::POST, "bad", false, true),
        (Method::POST, "down", false, false),
        (Method::GET, "ok", false, false),
        (Method::GET, "ok", true, true),
    ] {
        let outage = Arc::new(InjectedOutage::new(OutageKind::DroppedReply { reads }));
        let (session, mocks) = open_during(Some(outage.clone()), Effects::Idempotent);
        let request = Request::builder().method(&method).uri(format!("https://shop.test/{path}"));
        let reply = session.clone().send(request.body(Full::new(Bytes::new())).unwrap(), Timeouts::default());
        let is_cut = matches!(reply.await, Err(Error::ConnectionTerminated));
        let seen = [is_cut, outage.was_hit(), session.take_activity().is_in_doubt(true)];
        assert_eq!((seen, mocks.log().requests.len()), ([is_dropped; 3], 1), "{method} {path}");
    }
}
