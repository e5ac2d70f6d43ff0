//! Sends an alert for each roll to a chat or another webhook, as the `ALERT_` variables say.

use std::sync::Arc;

use configurator_util::time::Backoff;
use serde_json::json;
use tokio::{sync::mpsc, time::sleep};
use tracing::warn;

use crate::{
    metrics::{ErrorType, ReloaderMetrics},
    webhook::{InvalidUrl, JSON, Webhook},
};

/// The tries span about a minute, for which the alerts behind have to wait.
const MAX_TRIES: u32 = 9;
const MAX_QUEUED_ALERTS: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum AlertConfigError {
    #[error("ALERT_WEBHOOK_URL is {0}")]
    Url(InvalidUrl),
    #[error("ALERT_WEBHOOK_PROXY is {0}")]
    Proxy(InvalidUrl),
}

enum AlertFormat {
    Slack,
    /// For Microsoft Teams and Google Chat.
    JsonText,
    PlainText,
}

/// Where alerts go.
pub struct AlertSink {
    webhook: Webhook,
    format: AlertFormat,
    prefix: String,
}

impl AlertSink {
    /// Returns `None` if alerts are off.
    pub fn from_env() -> Result<Option<Self>, AlertConfigError> {
        let variable = |name| std::env::var(name).unwrap_or_default().trim().to_owned();
        if variable("ALERT_ON_RELOAD") != "true" {
            return Ok(None);
        }
        let url = variable("ALERT_WEBHOOK_URL");
        let mut webhook = Webhook::parse(&url).map_err(AlertConfigError::Url)?;
        let proxy = variable("ALERT_WEBHOOK_PROXY");
        if !proxy.is_empty() {
            webhook = webhook
                .with_proxy(&proxy)
                .map_err(AlertConfigError::Proxy)?;
        }
        let format = match variable("ALERT_SINK").to_lowercase().as_str() {
            "slack" => AlertFormat::Slack,
            "teams" | "gchat" => AlertFormat::JsonText,
            _ => AlertFormat::PlainText,
        };
        let mut prefix = variable("ALERT_ADDITIONAL_INFO");
        if !prefix.is_empty() {
            prefix.push_str(" : ");
        }
        Ok(Some(Self {
            webhook,
            format,
            prefix,
        }))
    }

    /// Starts a task that sends the texts in the returned queue, in order, so that a slow sink holds up no roll.
    pub(super) fn start(self, metrics: Arc<ReloaderMetrics>) -> mpsc::Sender<String> {
        let (queue, mut texts) = mpsc::channel::<String>(MAX_QUEUED_ALERTS);
        tokio::spawn(async move {
            while let Some(text) = texts.recv().await {
                self.send_with_retries(&text, &metrics).await;
            }
        });
        queue
    }

    async fn send_with_retries(&self, text: &str, metrics: &ReloaderMetrics) {
        let (content_type, body) = self.encode(text);
        for tries in 1..=MAX_TRIES {
            let Err(error) = self.webhook.post(content_type, &body).await else {
                return;
            };
            warn!("cannot send an alert (try {tries} of {MAX_TRIES}): {error}");
            metrics.count_error(ErrorType::Alert);
            if tries < MAX_TRIES {
                metrics.count_retry();
                sleep(Backoff::API.jittered(tries)).await;
            }
        }
    }

    /// The content type and the body for `text`, in which `*` marks emphasis.
    fn encode(&self, text: &str) -> (&'static str, String) {
        let text = format!("{}{text}", self.prefix);
        match self.format {
            AlertFormat::Slack => {
                let attachment = json!({"color": "good", "author_name": "Reloader", "text": text});
                (JSON, json!({"attachments": [attachment]}).to_string())
            }
            AlertFormat::JsonText => (JSON, json!({"text": text}).to_string()),
            AlertFormat::PlainText => ("text/plain", text.replace('*', "")),
        }
    }
}
