//! Embeds texts, in batches of a size that the server accepts.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::{anyhow, ensure};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{Endpoint, api_error::ApiError, endpoint::BATCH_SIZES};

/// The text that is embedded in place of one that the server refuses.
const PLACEHOLDER: &str = "?";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A caller is waiting and can do without the vectors, so the first error is final.
    Query,
    /// All routing depends on indexing. It therefore waits for a `Retry-After`, up to one request's time limit, and
    /// gives a refused text a placeholder vector.
    Indexing,
}

/// Whether the server refused these particular texts, which says nothing about its health.
pub fn is_input_error(error: &anyhow::Error) -> bool {
    ApiError::of_request(error).is_some()
}

impl Endpoint {
    /// Returns a vector for each text, in order. `time_limit` applies to each request.
    pub async fn embed(
        &self,
        texts: &[&str],
        time_limit: Duration,
        purpose: Purpose,
    ) -> anyhow::Result<Vec<Vec<f32>>> {
        let mut limit = self.batch_limit.load(Relaxed);
        let mut waited = Duration::ZERO;
        let mut vectors = Vec::with_capacity(texts.len());
        while let Some(batch) = texts[vectors.len()..].chunks(limit).next() {
            let error = match self.embed_batch(batch, time_limit).await {
                Ok(embedded) => {
                    vectors.extend(embedded);
                    waited = Duration::ZERO;
                    continue;
                }
                Err(error) => error,
            };
            let smaller = BATCH_SIZES.into_iter().find(|size| *size < batch.len());
            let wait = error.downcast_ref().and_then(|api_error: &ApiError| api_error.retry_after);
            match (smaller, wait) {
                (Some(smaller), _) if is_input_error(&error) => limit = smaller,
                (_, Some(wait)) if purpose == Purpose::Indexing && wait <= time_limit - waited => {
                    waited += wait;
                    sleep(wait).await;
                }
                (None, _) if purpose == Purpose::Indexing && is_input_error(&error) => {
                    vectors.extend(self.embed_batch(&[PLACEHOLDER], time_limit).await?);
                    tracing::warn!(
                        "the embeddings endpoint refused a skill's text, which is found by keyword only"
                    );
                    limit = self.batch_limit.load(Relaxed);
                }
                _ => return Err(error),
            }
        }
        // Only now is it known that the batch's size was refused, and not one of its texts.
        self.batch_limit.fetch_min(limit, Relaxed);
        Ok(vectors)
    }

    async fn embed_batch(&self, texts: &[&str], time_limit: Duration) -> anyhow::Result<Vec<Vec<f32>>> {
        #[derive(Deserialize)]
        struct Reply {
            data: Vec<Item>,
        }
        #[derive(Deserialize)]
        struct Item {
            #[serde(default)]
            index: usize,
            embedding: Vec<f32>,
        }
        let reply = timeout(time_limit, self.post("embeddings", json!({"input": texts}))).await;
        let Reply { mut data } = reply.map_err(|_| anyhow!("no answer in {time_limit:?}"))??;
        ensure!(data.len() == texts.len(), "{} vectors came for {} texts", data.len(), texts.len());
        let usable = |vector: &[f32]| {
            vector.iter().all(|value| value.is_finite()) && vector.iter().any(|value| *value != 0.0)
        };
        ensure!(data.iter().all(|item| usable(&item.embedding)), "a vector is empty or not finite");
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}
