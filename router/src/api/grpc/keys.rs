//! The `OnceKeys` service.

use skillet_engine::{KeyRelease, OnceKey};
use skillet_proto::v1::{self, once_keys_server::OnceKeys};
use skillet_store::KeyEntry;
use tonic::Request;

use super::{
    guard::open,
    status::{Reply, reply},
};
use crate::api::messages::wire::{given, text, timestamp};
use crate::{Router, calls::RequestId};

#[tonic::async_trait]
impl OnceKeys for Router {
    async fn get_key(&self, request: Request<v1::GetKeyRequest>) -> Reply<v1::Key> {
        let (caller, request) = open(request)?;
        reply(
            self.calls
                .find_key(&caller, &request.key, given(request.skill).as_deref(), None)
                .await
                .map(shown),
        )
    }

    async fn release_key(&self, request: Request<v1::ReleaseKeyRequest>) -> Reply<v1::Key> {
        let (caller, v1::ReleaseKeyRequest { key, skill, reason, request_id }) = open(request)?;
        let request_id = RequestId::or_generated(request_id);
        reply(
            self.calls
                .release_key(&caller, &key, given(skill).as_deref(), &reason, request_id)
                .await
                .map(shown),
        )
    }
}

fn shown(KeyEntry { record, hold, .. }: KeyEntry) -> v1::Key {
    let invocation_id = text(record.holder());
    let OnceKey { skill, key } = record.key;
    let release = |KeyRelease { by, at, reason, invocation, state, .. }| v1::KeyRelease {
        by,
        at: Some(timestamp(at)),
        reason,
        invocation_id: invocation.to_string(),
        state: state.to_string(),
    };
    let releases = record.releases.into_iter().map(release).collect();
    let free =
        v1::Key { skill: skill.to_string(), key, state: "free".into(), releases, ..Default::default() };
    let Some(hold) = hold else { return free };
    v1::Key {
        state: hold.state.to_string(),
        at: Some(timestamp(hold.at)),
        expires_at: hold.expires_at.map(timestamp),
        step: hold.step,
        done_steps: hold.done_steps,
        invocation_id,
        ..free
    }
}
