//! `once show` and `once release`.

use skillet_client::Client;
use skillet_proto::v1;

use crate::{
    args::{Key, Once, OnceCommand},
    report::Report,
    views,
};

pub async fn once(client: Client, flags: Once) -> anyhow::Result<Report> {
    let key = match flags.command {
        OnceCommand::Show(Key { key, skill }) => {
            client.send(v1::GetKeyRequest { key, skill: skill.unwrap_or_default() }).await?
        }
        OnceCommand::Release { key: Key { key, skill }, reason } => {
            // The id is made here, so that a retry cannot free the key of a later call.
            let request_id = uuid::Uuid::new_v4().to_string();
            client
                .send(v1::ReleaseKeyRequest { key, skill: skill.unwrap_or_default(), reason, request_id })
                .await?
        }
    };
    Ok(views::once::report(&key))
}
