//! What follows irreversible work: the verification of a doubt, a step's own retry, and the ticket for a call that is
//! left half done.

mod crashes;
mod half_done;
mod manifests;
mod verdicts;

use crate::support::{guests::SkillDir, *};

const REFUND: &str = "execution:
  steps:
    - name: pay
      type: skill
      config: {skill: refund_pay, arguments: {order: '{{ input.order }}'}}
      verify: {skill: refund_status, after: 100ms, arguments: {order: '{{ input.order }}', key: '{{ idempotency_key }}'}}
    - name: record
      type: http
      effects: idempotent
      retry: {max_attempts: 3, backoff_seconds: 0.01}
      config: {method: PUT, url: 'URL/record/{{ input.order }}', json: {refund: '{{ steps.pay.id }}'}}
    - name: mail
      type: skill
      config: {skill: mail, arguments: {order: '{{ input.order }}', to: '{{ steps.record.body.email }}'}}
  output: {refund: '{{ steps.pay.id }}'}";
const PAY: &str = "effects: irreversible
output_schema: {id: {type: string, required: true}}
execution:
  steps: [{name: request, type: http, config: {method: POST, url: 'URL/pay/{{ input.order }}'}}]
  output: '{{ steps.request.body }}'";
const STATUS: &str = "execution:
  steps: [{name: request, type: http, config: {url: 'URL/status/{{ input.order }}', query: {key: '{{ input.key }}'}}}]
  output: '{{ steps.request.body }}'";
const MAIL: &str = "effects: idempotent
input_schema: {order: string, to: {type: string, required: true}}
execution: {steps: [{name: request, type: http, config: {method: POST, url: 'URL/mail/{{ input.order }}'}}]}";

/// A shop whose replies depend on the words in an order's id, and the skills that call it.
struct Shop {
    server: Upstream,
    skills: SkillDir,
}

impl Shop {
    fn open() -> Self {
        Self::with(&[])
    }

    /// `others` adds skills, or replaces the usual ones. In a manifest, `URL` stands for the shop's origin.
    fn with(others: &[(&str, &str)]) -> Self {
        let server = Upstream::start(reply);
        let usual = [("refund", REFUND), ("refund_pay", PAY), ("refund_status", STATUS), ("mail", MAIL)];
        let manifests = Vec::from_iter(
            usual
                .iter()
                .chain(others)
                .map(|(name, lines)| (*name, server.dependency() + &lines.replace("URL", &server.url))),
        );
        let skills =
            SkillDir::with(&Vec::from_iter(manifests.iter().map(|(name, lines)| (*name, lines.as_str()))));
        Self { server, skills }
    }

    #[track_caller]
    fn run(&self, status: i32, order: &str) -> Value {
        self.skills.run(status, "refund", json!({"order": order}), &self.server.grant())
    }

    /// How many requests for this order have reached `/pay`, `/status`, `/record` and `/mail`.
    fn requests(&self, order: &str) -> [usize; 4] {
        ["pay", "status", "record", "mail"].map(|what| self.received(what, order).len())
    }

    fn received(&self, what: &str, order: &str) -> Vec<ReceivedRequest> {
        let path = format!("/{what}/{order}");
        self.server.received(&path).into_iter().filter(|request| request.path == path).collect()
    }

    #[track_caller]
    fn assert_asked_about_the_key_that_was_sent(&self, order: &str) {
        let (paid, asked) = (self.received("pay", order), self.received("status", order));
        assert_ne!(asked[0].parameter("key"), "");
        assert_eq!(asked[0].parameter("key"), paid[0].header("idempotency-key"), "{order}");
    }
}

fn reply(request: &ReceivedRequest, earlier: usize) -> Reply {
    let (what, order) = request.path[1..].split_once('/').unwrap();
    let is = |word: &str| order.split('-').any(|part| part == word);
    match what {
        "pay" if is("lost") => Reply::Status(504),
        "pay" if is("silent") => Reply::Silence,
        "pay" => Reply::json(200, json!({"id": "from the payment"})),
        "status" if is("late") && earlier == 0 => Reply::Status(503),
        "status" if is("down") => Reply::Status(503),
        "status" if is("vague") && earlier == 0 => Reply::json(200, json!({"done": "false"})),
        "status" if is("garbled") => Reply::json(200, json!({"done": true, "output": {"id": 7}})),
        "status" if is("bare") => Reply::json(200, json!({"done": true})),
        "status" if is("paid") => {
            Reply::json(200, json!({"done": true, "output": {"id": "from the verifier"}}))
        }
        "status" => Reply::json(200, json!({"done": false})),
        "record" if is("busy") && earlier < 2 => Reply::Status(503),
        "record" if is("closed") && earlier < 3 => Reply::Status(503),
        "record" if is("stuck") && earlier == 0 => Reply::Silence,
        "record" if is("anonymous") => Reply::json(200, "{}"),
        _ => Reply::json(200, json!({"email": "ann@example.com"})),
    }
}

fn refund(order: &str) -> v1::InvokeRequest {
    call("refund", order, json!({"order": order}))
}

#[track_caller]
fn resolve(api: &Api, status: i32, order: &str, flags: &[&str]) -> Value {
    api.cli(&[&["tickets", "resolve", order, "--json"], flags].concat()).json(status)
}

async fn has_a_ticket(api: &Api, order: &str, code: &str, words: &str) {
    let waiting = api.wait_until(order, State::AwaitingHuman).await;
    let cause = waiting.problem();
    assert!(cause.code == code && cause.message.contains(words), "{order}: {cause:?}");
}
