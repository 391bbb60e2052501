//! What Skillet asks of an OpenAI-compatible endpoint: to pick a skill, to read its arguments out of
//! a request, to answer a skill's prompt, and to embed texts. No reply is trusted until it has been checked here.

mod chat;
mod completion;
mod dialect;
mod embeddings;
mod endpoint;
mod extract;
mod grounding;
pub mod http;
mod pick;
mod refusal;
mod step;

pub use chat::{Llm, Request};
pub use embeddings::{Purpose, refused_the_texts};
pub use endpoint::Endpoint;
pub use extract::Extracted;
