//! Vectors for texts, in requests of a size that the server takes.

use std::{sync::atomic::Ordering, time::Duration};

use anyhow::{anyhow, ensure};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{Endpoint, refusal::Refusal};

/// Servers do not publish their limit, so each size is tried when the one before is refused. DashScope's is 10.
pub(crate) const BATCH_SIZES: [usize; 4] = [32, 10, 4, 1];

/// Stands in for a text that the server refuses.
const NO_TEXT: &str = "?";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Someone is waiting, and can do without the vectors, so it fails at the first obstacle.
    Query,
    /// Everyone's routing needs this to finish. It waits out a `Retry-After`, for no longer than a request's
    /// timeout, and gives a text that the server refuses a vector with no meaning.
    Indexing,
}

/// Whether the server refused these very texts, which says nothing about its health.
pub fn refused_the_texts(error: &anyhow::Error) -> bool {
    Refusal::of_request(error).is_some()
}

impl Endpoint {
    /// A vector for each text, in order. `patience` is for each request.
    pub async fn embed(
        &self,
        texts: &[&str],
        patience: Duration,
        purpose: Purpose,
    ) -> anyhow::Result<Vec<Vec<f32>>> {
        let mut limit = self.batch_limit.load(Ordering::Relaxed);
        let mut waited = Duration::ZERO;
        let mut vectors = Vec::with_capacity(texts.len());
        while let Some(batch) = texts[vectors.len()..].chunks(limit).next() {
            let error = match self.embed_batch(batch, patience).await {
                Ok(embedded) => {
                    vectors.extend(embedded);
                    waited = Duration::ZERO;
                    continue;
                }
                Err(error) => error,
            };
            let smaller = BATCH_SIZES.into_iter().find(|size| *size < batch.len());
            let wait = error.downcast_ref().and_then(|refusal: &Refusal| refusal.retry_after);
            match (smaller, wait) {
                (Some(smaller), _) if refused_the_texts(&error) => limit = smaller,
                (_, Some(wait)) if purpose == Purpose::Indexing && wait <= patience - waited => {
                    waited += wait;
                    sleep(wait).await;
                }
                (None, _) if purpose == Purpose::Indexing && refused_the_texts(&error) => {
                    vectors.extend(self.embed_batch(&[NO_TEXT], patience).await?);
                    tracing::warn!(
                        "the embeddings endpoint refused a skill's text, which is found by keyword only"
                    );
                    limit = self.batch_limit.load(Ordering::Relaxed);
                }
                _ => return Err(error),
            }
        }
        // Only now is it known that the batch's size was refused, and not one of its texts.
        self.batch_limit.fetch_min(limit, Ordering::Relaxed);
        Ok(vectors)
    }

    async fn embed_batch(&self, texts: &[&str], patience: Duration) -> anyhow::Result<Vec<Vec<f32>>> {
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
        let reply = timeout(patience, self.post("embeddings", json!({"input": texts}))).await;
        let Reply { mut data } = reply.map_err(|_| anyhow!("no answer in {patience:?}"))??;
        ensure!(data.len() == texts.len(), "{} vectors came for {} texts", data.len(), texts.len());
        let usable = |vector: &[f32]| {
            vector.iter().all(|value| value.is_finite()) && vector.iter().any(|value| *value != 0.0)
        };
        ensure!(data.iter().all(|item| usable(&item.embedding)), "a vector is empty or not finite");
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}
