//! Routing for `mcp --skills`. A host waits only seconds for the handshake, and the model can take
//! minutes to download, so it loads in the background.

use std::{sync::Arc, time::Duration};

use skillet_routing::{Chooser, Query, Routed};
use skillet_skill::{Manifest, Problem};
use tokio::{sync::watch, time::Instant};

use crate::args::Where;

pub struct Finder {
    by_keyword: Chooser,
    /// Set when the model is loaded and the skills are indexed.
    full: watch::Receiver<Option<Arc<Chooser>>>,
    wait: Duration,
}

impl Finder {
    /// A request is answered within `wait`, by keyword if the model is not ready by then.
    pub fn start(skills: Vec<Arc<Manifest>>, place: &Where, wait: Duration) -> anyhow::Result<Self> {
        let by_keyword = place.routing.keyword_chooser_over(&skills, "the model is still loading")?;
        let (loaded, full) = watch::channel(None);
        let (routing, cache) = (place.routing.clone(), place.cache.clone());
        tokio::spawn(async move {
            match routing.chooser_over(skills, &cache).await {
                Ok(chooser) => drop(loaded.send(Some(Arc::new(chooser)))),
                Err(error) => tracing::warn!("routing by keyword only, because {error:#}"),
            }
        });
        Ok(Self { by_keyword, full, wait })
    }

    pub async fn route(&self, query: Query) -> Result<Routed, Problem> {
        let query = Query { answer_by: Some(Instant::now() + self.wait), ..query };
        let mut full = self.full.clone();
        let _ = tokio::time::timeout(self.wait, async { full.wait_for(Option::is_some).await.is_ok() }).await;
        let chooser = full.borrow().clone();
        chooser.as_deref().unwrap_or(&self.by_keyword).route(&query).await
    }
}
