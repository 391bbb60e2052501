//! A vector index that runs Qdrant inside this process.

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::anyhow;
use qdrant_edge::{
    Condition, CreateIndex, DEFAULT_VECTOR_NAME, Distance, EdgeConfig, EdgeShard, EdgeVectorParams,
    FieldCondition, FieldIndexOperations, Filter, JsonPath, Match, Payload, PayloadSchemaType, PointId,
    PointOperations, PointStructPersisted, QueryRequest, ScoringQuery, ScrollRequest, UpdateOperation,
    VectorStructInternal,
};
use uuid::Uuid;

use super::index::{Hits, Point, VectorIndex};

pub(super) struct Embedded {
    shard: EdgeShard,
    _lock: File,
}

impl Embedded {
    pub fn open(folder: &Path, width: usize) -> anyhow::Result<Self> {
        let (path, lock) = free_slot(folder)?;
        let open = || {
            let vectors = EdgeVectorParams::builder(width, Distance::Dot).build();
            let config = EdgeConfig::builder().vector(DEFAULT_VECTOR_NAME, vectors).build();
            fs::create_dir_all(&path)?;
            anyhow::Ok(EdgeShard::load(&path, Some(config))?)
        };
        let shard = open().or_else(|error| {
            tracing::warn!("rebuilding the vector index in {}: {error:#}", path.display());
            fs::remove_dir_all(&path)?;
            open()
        })?;
        Ok(Self { shard, _lock: lock })
    }

    fn apply(&self, operation: PointOperations) -> anyhow::Result<()> {
        Ok(self.shard.update(UpdateOperation::PointOperation(operation))?)
    }
}

/// A shard has one owner, so processes that share a folder each lock the first free numbered subfolder.
fn free_slot(folder: &Path) -> anyhow::Result<(PathBuf, File)> {
    fs::create_dir_all(folder)?;
    let mut slot = 0;
    loop {
        let lock = File::create(folder.join(format!("{slot}.lock")))?;
        match lock.try_lock() {
            Ok(()) => return Ok((folder.join(slot.to_string()), lock)),
            Err(TryLockError::WouldBlock) => slot += 1,
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}

impl VectorIndex for Embedded {
    fn prepare(&self) -> anyhow::Result<()> {
        let by_domain =
            CreateIndex { field_name: domain_key()?, field_schema: Some(PayloadSchemaType::Keyword.into()) };
        let create = FieldIndexOperations::CreateIndex(by_domain);
        Ok(self.shard.update(UpdateOperation::FieldIndexOperation(create))?)
    }

    fn upsert(&self, points: Vec<Point>) -> anyhow::Result<()> {
        if points.is_empty() {
            return Ok(());
        }
        let points = points.into_iter().map(|point| PointStructPersisted {
            id: PointId::Uuid(point.id),
            payload: Some(Payload(point.payload().collect())),
            vector: point.vector.into(),
        });
        self.apply(PointOperations::UpsertPoints(points.collect::<Vec<_>>().into()))
    }

    fn remove(&self, ids: Vec<Uuid>) -> anyhow::Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.apply(PointOperations::DeletePoints { ids: ids.into_iter().map(PointId::Uuid).collect() })
    }

    fn flush(&self) {
        self.shard.flush();
    }

    fn fetch(&self, ids: &[Uuid]) -> anyhow::Result<HashMap<Uuid, Vec<f32>>> {
        let ids: Vec<PointId> = ids.iter().copied().map(PointId::Uuid).collect();
        let records = self.shard.retrieve(&ids, Some(false.into()), Some(true.into()))?;
        let vectors = records.into_iter().filter_map(|record| match record.vector? {
            VectorStructInternal::Single(vector) => Some((uuid(record.id)?, vector)),
            _ => None,
        });
        Ok(vectors.collect())
    }

    fn ids(&self) -> anyhow::Result<Vec<Uuid>> {
        let mut scroll =
            ScrollRequest { limit: Some(10_000), with_payload: Some(false.into()), ..Default::default() };
        let mut ids = Vec::new();
        loop {
            let (page, next) = self.shard.scroll(scroll.clone())?;
            ids.extend(page.into_iter().filter_map(|record| uuid(record.id)));
            scroll.offset = next;
            if scroll.offset.is_none() {
                return Ok(ids);
            }
        }
    }

    fn count(&self) -> anyhow::Result<u64> {
        Ok(self.shard.info().points_count as u64)
    }

    fn search(&self, vectors: &[Vec<f32>], domains: &[String], limit: usize) -> anyhow::Result<Vec<Hits>> {
        let among = FieldCondition::new_match(domain_key()?, Match::from(domains.to_vec()));
        let filter = (!domains.is_empty()).then(|| Filter::new_must(Condition::Field(among)));
        let search = |vector: &Vec<f32>| {
            let points = self.shard.query(QueryRequest {
                prefetches: Vec::new(),
                query: Some(ScoringQuery::Vector(vector.clone().into())),
                filter: filter.clone(),
                score_threshold: None,
                limit,
                offset: 0,
                params: None,
                with_vector: false.into(),
                with_payload: false.into(),
            })?;
            Ok(points.into_iter().filter_map(|point| uuid(point.id)).collect())
        };
        vectors.iter().map(search).collect()
    }
}

fn domain_key() -> anyhow::Result<JsonPath> {
    "domain".parse().map_err(|()| anyhow!("not a payload key"))
}

fn uuid(id: PointId) -> Option<Uuid> {
    match id {
        PointId::Uuid(uuid) => Some(uuid),
        PointId::NumId(_) => None,
    }
}
