//! What the console needs from the router that it is mounted on.

use std::sync::Arc;

use skillet_client::Client;
use skillet_proto::Sessions;

#[derive(Clone)]
pub struct Console {
    /// A client of the router's services, with no credentials. Each request adds the visitor's.
    pub client: Client,
    pub sessions: Arc<dyn Sessions>,
}
