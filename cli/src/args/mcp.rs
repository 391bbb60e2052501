//! The flags of `mcp`.

use std::{net::SocketAddr, time::Duration};

use clap::Args;

use super::SkillSource;
use crate::{
    parsers::{address, duration},
    settings::CapabilitySettings,
};

#[derive(Args)]
pub struct Mcp {
    /// Also list the skills that match this pattern, such as 'weather_*', as tools of their own. Can be repeated
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub expose: Vec<String>,
    /// Serve streamable HTTP here instead of stdio. Each client sends its own token
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub listen: Option<SocketAddr>,
    /// Listen beyond loopback although no token is asked for, so that anyone who can connect may call skills
    #[arg(long, requires = "listen")]
    pub allow_unauthenticated: bool,
    /// How long a tool waits for a result before it refers the model to get_result. The OpenAI Agents SDK gives up after 5 s
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "4s")]
    pub timeout: Duration,
    #[command(flatten)]
    pub source: SkillSource,
    #[command(flatten)]
    pub capabilities: CapabilitySettings,
}
