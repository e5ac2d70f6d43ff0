//! Finds the cluster, and reads a kubeconfig as kubectl does where kube reads it otherwise.

use std::{
    env,
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::uri::Scheme;
use kube::{
    Config,
    config::{AuthInfo, Cluster, InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use secrecy::ExposeSecret;
use serde_json::json;

use super::{
    error::without_secrets,
    proxy::{Proxy, ProxyUrlError, choose_proxy},
};

/// Where the API server is, who we are to it, and how to get there.
pub(super) struct ClusterAccess {
    pub config: Config,
    pub proxy: Option<Proxy>,
}

#[derive(Debug, thiserror::Error)]
pub enum FindClusterError {
    #[error(
        "cannot use the kubeconfig: {}; mend it, or pass --kubeconfig or set KUBECONFIG to another",
        without_secrets(.0)
    )]
    Kubeconfig(#[from] KubeconfigError),
    #[error("cannot use the pod's service account: {}", without_secrets(.0))]
    InCluster(#[from] InClusterError),
    #[error("cannot make a client for the cluster: {0}")]
    Proxy(#[from] ProxyUrlError),
    #[error(
        "found no cluster: pass --kubeconfig or set KUBECONFIG; in a pod, mount the service account's token \
         (kubeconfig: {}; in-cluster: {})",
        without_secrets(.kubeconfig.as_ref()),
        without_secrets(.in_cluster)
    )]
    NoCluster {
        kubeconfig: Box<KubeconfigError>,
        in_cluster: InClusterError,
    },
}

/// The cluster that kubectl would use. If no kubeconfig is named and none is in use, the cluster around this pod.
pub(super) async fn find_cluster(
    path: Option<&Path>,
    context: Option<&str>,
) -> Result<ClusterAccess, FindClusterError> {
    let has_variable = env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
    let is_named = has_variable || path.is_some() || context.is_some();
    match from_kubeconfig(path, context).await {
        Err(FindClusterError::Kubeconfig(error)) if !is_named && is_absent(&error) => {
            in_cluster(error)
        }
        found => found,
    }
}

/// Whether `~/.kube/config` names no cluster, as opposed to naming one wrongly.
fn is_absent(error: &KubeconfigError) -> bool {
    match error {
        KubeconfigError::FindPath | KubeconfigError::CurrentContextNotSet => true,
        KubeconfigError::LoadContext(name) => name.is_empty(),
        // A pod's user may have no right to look into the home folder of the image.
        KubeconfigError::ReadConfig(_, path) => !path.exists(),
        _ => false,
    }
}

fn in_cluster(kubeconfig_error: KubeconfigError) -> Result<ClusterAccess, FindClusterError> {
    let config = Config::incluster().map_err(|in_cluster| FindClusterError::NoCluster {
        kubeconfig: Box::new(kubeconfig_error),
        in_cluster,
    })?;
    // A pod's `HTTPS_PROXY` is meant for the world outside, not for its own API server.
    let proxy = None;
    Ok(ClusterAccess { config, proxy })
}

/// A token that a pod was given in a variable, with the PEM of the cluster's CA.
pub struct GivenToken {
    pub token: String,
    pub ca: String,
}

/// The cluster around this pod, whatever the app's variables and home folder say. Without a token, by the mounted one.
pub(super) async fn surrounding_cluster(
    given: Option<GivenToken>,
) -> Result<ClusterAccess, FindClusterError> {
    let config = match given {
        None => Config::incluster()?,
        Some(given) => {
            let kubeconfig = kubeconfig_with(&given)?;
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?
        }
    };
    let proxy = None;
    Ok(ClusterAccess { config, proxy })
}

fn kubeconfig_with(given: &GivenToken) -> Result<Kubeconfig, KubeconfigError> {
    let mut host = env::var("KUBERNETES_SERVICE_HOST").unwrap_or_default();
    if host.contains(':') {
        host = format!("[{host}]");
    }
    let port = env::var("KUBERNETES_SERVICE_PORT").unwrap_or_default();
    let cluster = json!({
        "server": format!("https://{host}:{port}"),
        "certificate-authority-data": BASE64_STANDARD.encode(&given.ca),
    });
    let kubeconfig = json!({
        "current-context": "pod",
        "contexts": [{"name": "pod", "context": {"cluster": "pod", "user": "pod"}}],
        "clusters": [{"name": "pod", "cluster": cluster}],
        "users": [{"name": "pod", "user": {"token": given.token.trim()}}],
    });
    Kubeconfig::from_yaml(&kubeconfig.to_string())
}

async fn from_kubeconfig(
    path: Option<&Path>,
    context: Option<&str>,
) -> Result<ClusterAccess, FindClusterError> {
    let mut kubeconfig = match path {
        Some(path) => Kubeconfig::read_from(path)?,
        None => read_default_files()?,
    };
    let mut proxy_url = None;
    if let Some(cluster) = selected_cluster(&mut kubeconfig, context) {
        normalize_cluster(cluster);
        proxy_url = cluster.proxy_url.clone();
    }
    let options = KubeConfigOptions {
        context: context.map(str::to_owned),
        ..KubeConfigOptions::default()
    };
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
    if config.cluster_url.scheme() != Some(&Scheme::HTTPS) {
        config.auth_info = without_credentials(config.auth_info);
    }
    normalize_user(&mut config.auth_info);
    let proxy = choose_proxy(&config.cluster_url, proxy_url, |name| env::var(name).ok())?;
    Ok(ClusterAccess { config, proxy })
}

/// Merges the files of `KUBECONFIG`, passing over those that do not exist.
fn read_default_files() -> Result<Kubeconfig, KubeconfigError> {
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let paths: Vec<PathBuf> = env::split_paths(&listed)
        .filter(|path| path.exists())
        .collect();
    if paths.is_empty() {
        // This reads `~/.kube/config`, or names the file of `KUBECONFIG` that is missing.
        return Kubeconfig::read();
    }
    let mut merged = Kubeconfig::default();
    for path in paths {
        merged = merged.merge(Kubeconfig::read_from(path)?)?;
    }
    Ok(merged)
}

fn selected_cluster<'a>(
    kubeconfig: &'a mut Kubeconfig,
    context: Option<&str>,
) -> Option<&'a mut Cluster> {
    let context_name = context.or(kubeconfig.current_context.as_deref())?;
    let mut contexts = kubeconfig.contexts.iter();
    let context = contexts.find(|context| context.name == context_name)?;
    let cluster_name = &context.context.as_ref()?.cluster;
    let mut clusters = kubeconfig.clusters.iter_mut();
    let cluster = clusters.find(|cluster| cluster.name == *cluster_name)?;
    cluster.cluster.as_mut()
}

fn normalize_cluster(cluster: &mut Cluster) {
    unwrap_base64(&mut cluster.certificate_authority_data);
    unset_empty_paths([&mut cluster.certificate_authority]);
    unset_if_empty([
        &mut cluster.certificate_authority_data,
        &mut cluster.proxy_url,
        &mut cluster.tls_server_name,
    ]);
    if let Some(server) = &mut cluster.server
        && !server.contains("://")
    {
        server.insert_str(0, "http://");
    }
}

/// Impersonation stays. It is no secret, and without it `kubectl proxy` would act with all the rights of its user.
fn without_credentials(user: AuthInfo) -> AuthInfo {
    AuthInfo {
        impersonate: user.impersonate,
        impersonate_uid: user.impersonate_uid,
        impersonate_groups: user.impersonate_groups,
        impersonate_user_extra: user.impersonate_user_extra,
        ..AuthInfo::default()
    }
}

fn normalize_user(user: &mut AuthInfo) {
    let mut key = user
        .client_key_data
        .take()
        .map(|key| key.expose_secret().to_owned());
    let mut token = user
        .token
        .take()
        .map(|token| token.expose_secret().trim().to_owned());
    unwrap_base64(&mut key);
    unwrap_base64(&mut user.client_certificate_data);
    unset_if_empty([
        &mut key,
        &mut token,
        &mut user.username,
        &mut user.client_certificate_data,
        &mut user.impersonate,
    ]);
    unset_empty_paths([
        &mut user.token_file,
        &mut user.client_key,
        &mut user.client_certificate,
    ]);
    user.client_key_data = key.map(Into::into);
    user.token = token.map(Into::into);
}

/// Go cannot tell an empty field from a missing one, so tools that write kubeconfigs leave empty ones in.
fn unset_if_empty<const N: usize>(fields: [&mut Option<String>; N]) {
    for field in fields {
        if field.as_deref() == Some("") {
            *field = None;
        }
    }
}

/// kube has already joined each path to the kubeconfig's folder, so an empty one now names that folder.
fn unset_empty_paths<const N: usize>(fields: [&mut Option<String>; N]) {
    for field in fields {
        if let Some(path) = field
            && (path.is_empty() || path.ends_with('/'))
        {
            *field = None;
        }
    }
}

/// Go's base64 decoder skips the line breaks that the `base64` command puts in.
fn unwrap_base64(field: &mut Option<String>) {
    if let Some(text) = field {
        text.retain(|c| c != '\n' && c != '\r');
    }
}
