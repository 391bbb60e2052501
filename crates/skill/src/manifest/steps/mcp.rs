//! The step type `mcp`.

use serde_json::{Value, json};

use super::{
    auth::credential,
    config::{StepCheck, StepConfig, arguments},
};
use crate::{
    Digest, Grant, Name,
    template::is_literal,
    yaml::{Fields, cannot_be, map, name, text},
};

#[derive(Debug)]
pub struct McpStep {
    /// The name of a server that the operator defines. A manifest never says how to start or reach one.
    pub server: Name,
    pub tool: String,
    pub arguments: Value,
    /// The digest of the tool's definition when it was imported. Without it, any definition is accepted.
    pub definition: Option<Digest>,
    /// The credential whose token, the end user's, is sent to an HTTP server as the bearer token.
    pub credential: Option<Name>,
}

impl StepConfig for McpStep {
    fn read(config: &mut Fields) -> Option<Self> {
        let server = config.required("server", "github", name().about("One of `dependencies.mcp`."));
        let fix = "Write the tool's name. To choose among tools, use a `choice` step.";
        let tool = text().ensure(|tool| is_literal(tool), "cannot be a template", fix);
        let tool = config.required("tool", "create_issue", tool.about("The tool's name on that server."));
        let arguments = config.optional("arguments", arguments()).unwrap_or(json!({}));
        let digest = text().and_then(|written| {
            let fix = "Import the tool again with `skillet add mcp`, or remove this key.";
            Digest::try_from(written.clone()).or_else(|_| cannot_be(&written, fix))
        });
        let about = "The digest that `skillet add mcp` wrote. The step is refused once the tool has changed.";
        let definition = config.optional("definition", digest.about(about));
        let about = "`{credential: NAME}` calls an HTTP server as the end user.";
        let user = map()
            .with("properties", json!({"credential": {"type": "string"}}))
            .with("additionalProperties", false);
        let credential = config.optional("auth", user.about(about)).and_then(|auth| {
            config.nested("auth", auth, |auth| auth.required("credential", "user", credential()))
        });
        Some(Self { server: server?, tool: tool?, arguments, definition, credential })
    }

    fn can_have_effects() -> bool {
        true
    }

    fn templates(&self) -> Vec<(&'static str, &Value)> {
        vec![("arguments", &self.arguments)]
    }

    fn output_schema(&self) -> Value {
        Value::Null
    }

    fn check(&self, step: &mut StepCheck) {
        step.require("server", &Grant::Mcp(self.server.clone()));
        self.credential.iter().for_each(|name| step.require_credential("auth", name));
    }
}
