//! The flags that say what the config cannot tell.

use anyhow::{Result, bail};
use configurator_util::text::quoted;

use super::{resources::Resources, sidecar::RunFrom};

#[derive(Clone, clap::Args)]
pub struct Options {
    /// Configurator's image
    #[arg(
        long,
        env = "CONFIGURATOR_IMAGE",
        hide_env_values = true,
        default_value = "localhost/configurator:dev",
        value_parser = image
    )]
    pub image: String,
    /// Run the sidecar from the app's image or from Configurator's [default: app, if the config needs the app's programs or UID]
    #[arg(long, value_name = "IMAGE")]
    pub run_from: Option<RunFrom>,
    /// The sidecar's port, for its startup probe and its metrics
    #[arg(long, default_value_t = 9797, value_parser = clap::value_parser!(u16).range(1..))]
    pub port: u16,
    /// The sidecar's resource requests
    #[arg(long, value_name = "LIST", default_value = "cpu=5m,memory=16Mi")]
    pub requests: Resources,
    /// The sidecar's resource limits. The commands that it runs count against them
    #[arg(long, value_name = "LIST", default_value = "memory=64Mi")]
    pub limits: Resources,
}

fn image(text: &str) -> Result<String> {
    if text.is_empty() || !text.chars().all(|next| next.is_ascii_graphic()) {
        bail!("{} is not the name of an image", quoted(text));
    }
    Ok(text.to_owned())
}
