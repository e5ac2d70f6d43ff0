//! `configurator reloader`
//!
//! Reloader's flags are read as pflag reads them. A value that Reloader passes over is only a warning here too.

mod pflag;
mod scope;

use std::{num::NonZeroUsize, process::ExitCode, sync::Arc};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use configurator_cluster::{
    k8s::{current_fault, events::Events, lease},
    runtime::{
        Runtime, RuntimeConfig, StopSignals, admin,
        logs::{LogConfig, LogFormat},
    },
};
use configurator_reloader as reloader;
use configurator_reloader::{
    AlertSink, AnnotationNames, Notifier, ReloadStrategy, ReloaderMetrics, ReloaderOptions, Webhook,
};
use configurator_util::text::quoted;
use http::StatusCode;
use tracing::{Level, warn};

use self::{
    pflag::{accept_switch_value, lenient_switch},
    scope::ScopeFlags,
};
use super::{Exit, host_name};
use crate::pod::variable;

/// The same as Reloader's, so that while one takes over from the other only one of them works.
const LEASE_NAME: &str = "stakater-reloader-lock";

const AFTER_HELP: &str = "\
Examples:
  configurator reloader
  configurator reloader --namespaces shop --auto-reload-all

It takes the flags and annotations of stakater/Reloader. docs/guides/reloader.md lists the differences.";

/// Restart workloads when their ConfigMaps or Secrets change, as stakater/Reloader does
#[derive(clap::Args)]
#[command(mut_args = accept_switch_value, args_override_self = true, after_help = AFTER_HELP)]
pub struct Args {
    /// Treat workloads that have no `auto` annotation as if it were true
    #[arg(long)]
    auto_reload_all: bool,
    /// Also restart when a ConfigMap or Secret is created
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    reload_on_create: Option<String>,
    /// Also restart when a ConfigMap or Secret is deleted
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    reload_on_delete: Option<String>,
    /// What to change in the pod template to cause the restart
    #[arg(long, value_name = "STRATEGY", default_value = "env-vars")]
    reload_strategy: ReloadStrategy,
    /// Restart at most this many workloads at a time
    #[arg(long, value_name = "N")]
    max_concurrent: Option<NonZeroUsize>,
    /// POST to this URL instead of restarting workloads
    #[arg(long, value_name = "URL")]
    webhook_url: Option<String>,
    #[command(flatten)]
    scope: ScopeFlags,
    /// Elect a leader among the replicas, with a Lease in POD_NAMESPACE
    #[arg(long)]
    enable_ha: bool,
    /// Serve /live, /readyz and /metrics on this address
    #[arg(long, value_name = "ADDR", default_value = ":9090")]
    listen: String,
    /// The log format: text or json
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: String,
    /// The log level: trace, debug, info, warning or error
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: String,
    /// Has no effect: changes made while the reloader was down always cause a restart
    #[arg(long = "sync-after-restart")]
    _sync_after_restart: bool,
    /// Has no effect
    #[arg(long = "enable-pprof")]
    _enable_pprof: bool,
    /// Has no effect
    #[arg(long = "pprof-addr", value_name = "ADDR")]
    _pprof_addr: Option<String>,
    #[arg(hide = true)]
    stray_arguments: Vec<String>,
    #[command(flatten)]
    annotations: AnnotationNames,
}

impl Args {
    pub async fn run(self) -> Exit {
        let runtime = Runtime::start(self.runtime_config())?;
        self.warn_of_unused_values();
        let lease_namespace = self.lease_namespace()?;
        let alert_sink = AlertSink::from_env()?;
        let listen = self.listen.clone();
        let options = Arc::new(self.into_options()?);

        let client = runtime.client().await?;
        let pod_name = variable("POD_NAME").unwrap_or_else(host_name);
        let count_by_namespace =
            variable("METRICS_COUNT_BY_NAMESPACE").as_deref() == Some("enabled");
        let metrics = Arc::new(ReloaderMetrics::new(count_by_namespace));
        let events = Events::start(client.clone(), "reloader", pod_name.clone());
        let notifier = Notifier::start(events, alert_sink, Arc::clone(&metrics));
        let routes = move |path: &str| match path {
            // A restart cures no fault of the API server or of the role.
            "/live" => Some(admin::text(StatusCode::OK, "ok")),
            "/readyz" => Some(admin::probe(current_fault())),
            "/metrics" => Some(admin::metrics(&metrics.registry)),
            _ => None,
        };
        admin::serve(&listen, routes).await?;

        let work = async || reloader::run(&client, &options, &notifier).await;
        let shutdown = runtime.shutdown();
        match lease_namespace {
            Some(namespace) => {
                lease::lead(
                    client.clone(),
                    &namespace,
                    LEASE_NAME,
                    &pod_name,
                    work,
                    shutdown,
                )
                .await;
            }
            None => tokio::select! {
                never = work() => match never {},
                () = shutdown => {}
            },
        }
        Ok(ExitCode::SUCCESS)
    }

    fn runtime_config(&self) -> RuntimeConfig {
        RuntimeConfig {
            logs: LogConfig {
                format: parse_log_format(&self.log_format).unwrap_or(LogFormat::Text),
                level: parse_log_level(&self.log_level).unwrap_or(Level::INFO),
                file: None,
            },
            stop_signals: StopSignals::Standard,
            kubeconfig: None,
        }
    }

    fn warn_of_unused_values(&self) {
        if parse_log_format(&self.log_format).is_none() {
            let format = quoted(&self.log_format);
            warn!("--log-format: {format} is unknown, so text is used; write text or json");
        }
        if parse_log_level(&self.log_level).is_none() {
            let level = quoted(&self.log_level);
            warn!(
                "--log-level: {level} is unknown, so info is used; write trace, debug, info, warning or error"
            );
        }
        // They are not shown, since one may be a URL with a token that has lost its flag.
        let strays = self.stray_arguments.len();
        if strays > 0 {
            warn!("arguments that belong to no flag are ignored ({strays} found)");
        }
    }

    /// Returns `None` if the reloader needs no Lease.
    fn lease_namespace(&self) -> Result<Option<String>> {
        if !self.enable_ha {
            return Ok(None);
        }
        let namespace = variable("POD_NAMESPACE")
            .context("--enable-ha needs POD_NAMESPACE, the namespace for its Lease")?;
        Ok(Some(namespace))
    }

    fn into_options(self) -> Result<ReloaderOptions> {
        let webhook = match self.webhook_url.as_deref() {
            None | Some("") => None,
            Some(url) => match Webhook::parse(url) {
                Ok(webhook) => Some(webhook),
                Err(error) => bail!("--webhook-url is {error}"),
            },
        };
        Ok(ReloaderOptions {
            scope: self.scope.into_scope()?,
            annotations: self.annotations,
            auto_reload_all: self.auto_reload_all,
            reload_on_create: lenient_switch(
                self.reload_on_create.as_deref(),
                "--reload-on-create",
            ),
            reload_on_delete: lenient_switch(
                self.reload_on_delete.as_deref(),
                "--reload-on-delete",
            ),
            strategy: self.reload_strategy,
            max_concurrent: self.max_concurrent,
            webhook,
        })
    }
}

fn parse_log_format(text: &str) -> Option<LogFormat> {
    if text.is_empty() {
        return Some(LogFormat::Text);
    }
    LogFormat::from_str(text, true).ok()
}

/// Accepts the names of logrus.
fn parse_log_level(text: &str) -> Option<Level> {
    match text.to_lowercase().as_str() {
        "trace" => Some(Level::TRACE),
        "debug" => Some(Level::DEBUG),
        "info" => Some(Level::INFO),
        "warn" | "warning" => Some(Level::WARN),
        "error" | "fatal" | "panic" => Some(Level::ERROR),
        _ => None,
    }
}
