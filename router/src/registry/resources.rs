//! Reading a skill's instructions and the files beside them.

use bytes::Bytes;
use skillet_skill::{
    Problem,
    instructions::{self, INSTRUCTIONS_FILE},
};
use skillet_store::Asker;

use crate::{Router, access::SkillScope, router::invalid};

pub(crate) struct Page {
    pub data: Bytes,
    pub total_bytes: u64,
    pub version: String,
    /// Only with the instructions themselves.
    pub resources: Vec<String>,
}

impl Router {
    pub(crate) async fn read_resource(
        &self,
        (asker, reach): (&Asker, &SkillScope),
        skill: &str,
        path: &str,
        offset: u64,
        limit: u64,
    ) -> Result<Page, Problem> {
        let stored = self.catalogue.resolve(skill, asker, reach).await?;
        let manifest = self.catalogue.open_to_agents(&stored, skill.contains('@')).await?;
        let files = &stored.pin.package.files;
        let readable = instructions::readable(&manifest, files);
        let path = instructions::find(&readable, path)?;
        if offset > files[path].bytes {
            return Err(invalid(
                "The offset is past the end of the file.",
                "Use 0, or the last page's next_offset.",
            ));
        }
        let others = readable.iter().filter(|other| path == INSTRUCTIONS_FILE && **other != path);
        Ok(Page {
            resources: others.map(ToString::to_string).collect(),
            data: self.store.blobs.read_file(files[path], offset, limit).await?,
            total_bytes: files[path].bytes,
            version: manifest.version.to_string(),
        })
    }
}
