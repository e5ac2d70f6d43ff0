//! The flags that say what the config cannot tell.

use anyhow::{Result, bail};
use configurator_api::name;
use configurator_util::text::quoted;

use super::{
    problem::Refusal,
    resources::{Resources, amount},
    sidecar::RunFrom,
};

/// A release names its own here.
pub const DEFAULT_IMAGE: &str = "localhost/configurator:dev";
/// Below this, as with `64m` for `64Mi`, the container runtime itself runs out of memory, and the pod never starts.
pub const LEAST_MEMORY: &str = "8Mi";

#[derive(Clone, clap::Args)]
pub struct Options {
    /// Configurator's image
    #[arg(
        long,
        env = "CONFIGURATOR_IMAGE",
        hide_env_values = true,
        default_value = DEFAULT_IMAGE,
        value_parser = image_name
    )]
    pub image: String,
    /// Run the sidecar from the app's image or from Configurator's [default: app, if the config needs the app's programs or UID]
    #[arg(long, value_name = "IMAGE")]
    pub run_from: Option<RunFrom>,
    /// Run the pods as this service account, which must exist [default: their own, or a new one if that is `default` and the config has sources]
    #[arg(long, value_name = "NAME", value_parser = name::object_name)]
    pub service_account: Option<String>,
    /// The port of the sidecar's metrics [default: 9797, or none if that is taken or the pod has hostNetwork]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    pub port: Option<u16>,
    /// The sidecar's resource requests, such as cpu=5m,memory=16Mi [default: derived from the app's]
    #[arg(
        long,
        value_name = "LIST",
        default_value = "",
        hide_default_value = true
    )]
    pub requests: Resources,
    /// The sidecar's resource limits. The commands that it runs count against them [default: derived from the app's]
    #[arg(
        long,
        value_name = "LIST",
        default_value = "",
        hide_default_value = true
    )]
    pub limits: Resources,
    /// Let the app run with a copy of a folder of its image. Only for manifests that are injected again with each new image
    #[arg(long)]
    pub copy_from_image: bool,
}

impl Options {
    pub fn check(&self) -> Result<(), Refusal> {
        if let Some(limit) = self.limits.get("memory")
            && amount(limit) < amount(LEAST_MEMORY)
        {
            return Err(Refusal::TooLittleMemory(limit.to_owned()));
        }
        match self.requests.first_over(&self.limits) {
            Some(resource) => Err(Refusal::RequestOverLimit(resource.to_owned())),
            None => Ok(()),
        }
    }
}

pub fn image_name(text: &str) -> Result<String> {
    if text.is_empty() || !text.chars().all(|next| next.is_ascii_graphic()) {
        bail!("{} is not the name of an image", quoted(text));
    }
    Ok(text.to_owned())
}
