//! The steps of one run of `set`. `set --steps` shares its checks.

use std::{cell::OnceCell, time::Duration};

use anyhow::{Error, Result, bail};
use configurator_api::{
    Crowd, Generic, Key, Signature, report::ServiceState, rollout::DEFAULT_PRIORITY,
};
use configurator_cluster::index::Index;
use configurator_util::console::{complain, print};

use super::{
    Args,
    forecast::{Forecast, overridden_generics},
    preview::Preview,
    refused,
    replaced::replaced_values,
    request::SetRequest,
    service,
    terms::{Situation, Terms},
    validate, wait,
    write::{self, Written},
};
use crate::{
    clock,
    cluster::Cluster,
    commands::doctor::explain_old_config,
    flags::or_usage_error,
    limits::limit_on,
    live_cluster::LiveCluster,
    notice::{Act, Viewpoint},
    output::escape::escape_for_terminal,
    readings::{self, Freshness},
    rights::Rights,
    subject::{Known, Words, select_pods},
    targets::{self, Reach},
    warnings::warn_of_services,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Set {
    pub args: Args,
    pub connected: LiveCluster,
    pub request: SetRequest,
    pub reach: Reach,
    /// The Generic to make or replace.
    pub key: Key,
    pub signature: Signature,
    /// Which pods have read their values anew for a dry run.
    pub freshness: Freshness,
    /// From the first forecast since the index last changed, so that the terms need none of their own.
    overridden: OnceCell<Vec<Option<Generic>>>,
}

impl Set {
    pub async fn connect(args: Args, mut words: Words) -> Result<Self> {
        let connected = LiveCluster::connect(&args.cluster).await?;
        let cluster = &connected.cluster;
        let known = Known::of_pods(&connected.live.index, cluster.scope());
        let pods = select_pods(&mut words, &args.target, &known, cluster).await;
        or_usage_error(args.check_names(&words, &known));
        let pods = pods.map_err(refused)?.unwrap_or_default();
        let service = match words.names.first() {
            Some(service) => service.clone(),
            None => service::infer(&args, &words, &pods, &connected)
                .await
                .map_err(refused)?,
        };
        let request = SetRequest::new(&args, &words, service, pods)?;
        let key = match &args.name {
            Some(name) => cluster.key(name),
            None => cluster.key(&request.default_name()),
        };
        let signature = Signature {
            set_by: connected.user.clone(),
            reason: args.reason.clone(),
        };
        Ok(Self {
            reach: args.target.reach(&words.target),
            args,
            connected,
            request,
            key,
            signature,
            freshness: Freshness::default(),
            overridden: OnceCell::new(),
        })
    }

    pub async fn reload(&mut self) -> Result<()> {
        self.forget_forecast();
        self.connected.reload().await
    }

    /// Must follow each change to the index before the write.
    pub fn forget_forecast(&mut self) {
        self.overridden.take();
    }

    pub fn cluster(&self) -> &Cluster {
        &self.connected.cluster
    }

    pub fn index(&self) -> &Index {
        &self.connected.live.index
    }

    /// The Generic that this run would replace.
    pub fn previous(&self) -> Option<&Generic> {
        self.index()
            .generic(&self.key)
            .map(|stored| &stored.generic)
    }

    /// Its expiry and its reason, if it replaces `previous` now.
    pub fn terms(&self, previous: Option<&Generic>) -> Terms {
        let now = clock::now();
        let pods = self.index().all_pods();
        let mut next = self.request.to_generic(&self.key.name, previous, None);
        if self.args.is_staged() {
            next.priority = Ok(self.request.priority.unwrap_or(DEFAULT_PRIORITY));
        }
        let overridden = self.overridden.get_or_init(|| {
            let existing = self.index().all_generics();
            overridden_generics(&Forecast::new(&next, &existing, now).effects(&pods))
        });

        let mut terms = Terms::of(&Situation {
            lifetime: self.args.lifetime,
            reason: self.args.reason.as_deref(),
            limit: limit_on(&next, &pods),
            previous,
            overridden: overridden.iter().map(Option::as_ref).collect(),
            now,
        });
        terms.notes.replaced = replaced_values(&self.request, &pods);
        let reached = pods.iter().filter(|pod| pod.result(&next).is_some());
        terms.notes.crowd = Crowd::of(reached.count());
        terms
    }

    /// Finds every reason to write nothing.
    pub async fn check(&self) -> Result<()> {
        self.check_on_pods().await?;
        validate::against_namesake(&self.request, self.previous())?;
        self.check_rights().await?;
        if self.args.require_all
            && let Some(pods) = self.describe_unreported()
        {
            bail!(pods);
        }
        Ok(())
    }

    /// Finds the reasons for which a pod would not take the change.
    pub async fn check_on_pods(&self) -> Result<()> {
        self.load_catalogs_or_warn().await;
        match self.check_against_reports().await {
            Ok(()) => Ok(()),
            Err(refusal) => Err(self.explain_old_config(refusal).await),
        }
    }

    pub async fn explain_old_config(&self, error: Error) -> Error {
        let pods = self.index().candidates(None);
        explain_old_config(error, &self.request.pods, &pods, self.cluster()).await
    }

    async fn check_against_reports(&self) -> Result<()> {
        validate::against_agents_labels(&self.request, self.index(), self.cluster())?;
        let pods = self.index().candidates(None);
        if let Err(refusal) = validate::against_pods(&self.request, &pods, &self.cluster().scope())
        {
            let refusal = targets::explain_refusal(refusal, self.cluster()).await;
            bail!(self.with_attach_hint(refusal));
        }
        self.check_lifetime()
    }

    /// Loads the offered settings, unless the reports already describe each parameter of the request.
    pub async fn load_catalogs(&self) {
        if self.undescribed_parameter().is_some() {
            let catalogs = &self.connected.live.catalogs;
            let service = &self.request.service;
            catalogs.load(&self.cluster().client, Some(service)).await;
        }
    }

    pub async fn load_catalogs_or_warn(&self) {
        self.load_catalogs().await;
        if let Some(name) = self.undescribed_parameter() {
            let service = &self.request.service;
            complain(&escape_for_terminal(&format!(
                "warning: which settings {service} offers is not known here, so only its pods will check {name}"
            )));
        }
    }

    fn undescribed_parameter(&self) -> Option<&String> {
        let SetRequest {
            service,
            parameters,
            pods,
            ..
        } = &self.request;
        let selected = self.connected.live.selected_pods(pods);
        parameters.keys().find(|name| {
            let mut reports = selected.iter().filter_map(|pod| pod.service(service));
            reports.any(|it| it.lacks_catalog() && it.find_schema(name).is_none())
        })
    }

    pub fn check_lifetime(&self) -> Result<()> {
        let next = self.request.to_generic(&self.key.name, None, None);
        match (
            self.args.lifetime,
            limit_on(&next, &self.index().all_pods()),
        ) {
            (Some(lifetime), Some(limit)) => lifetime.check(limit),
            _ => Ok(()),
        }
    }

    /// Replacing a Generic undoes what it sets, so that takes the right to those parameters too.
    pub async fn check_rights(&self) -> Result<()> {
        let replaced = self
            .previous()
            .into_iter()
            .flat_map(Generic::parameter_names);
        let requested = self.request.parameters.keys().map(String::as_str);
        let rights = Rights {
            client: &self.cluster().client,
            namespace: &self.cluster().namespace,
        };
        rights
            .require(&self.request.service, &requested.chain(replaced).collect())
            .await
    }

    /// A real `set` does not wait for this, since it must be quick.
    pub async fn read_anew_for_dry_run(&mut self) {
        if !self.args.dry_run {
            return;
        }
        let replaced = self
            .previous()
            .into_iter()
            .flat_map(Generic::parameter_names);
        let names = self
            .request
            .parameters
            .keys()
            .cloned()
            .chain(replaced.map(str::to_owned));
        let names = [(self.request.service.clone(), names.collect())].into();
        let LiveCluster { cluster, live, .. } = &mut self.connected;
        self.freshness = readings::refresh(cluster, live, &self.request.pods, names).await;
    }

    /// Passes on what the sidecars say of the service, such as that a change could not be undone.
    ///
    /// With `only_ready`, it leaves out the pods whose trouble has been shown in another way.
    pub fn warn_of_service(&self, only_ready: bool) {
        let SetRequest { service, pods, .. } = &self.request;
        let mut services = Vec::new();
        for pod in self.index().all_pods() {
            if let Some(report) = pod.service(service)
                && pods.matches(pod.name, pod.labels)
                && (report.state == ServiceState::Ready || !only_ready)
            {
                services.push((pod.name, report));
            }
        }
        warn_of_services(services, self.args.change.width());
    }

    /// What would change on the pods, and which Generics that would touch.
    pub fn preview(&self) -> Preview {
        let index = self.index();
        let viewpoint = self.connected.viewpoint(self.args.change.width());
        let previous = self.previous();
        let next = self.request.to_generic(&self.key.name, previous, None);
        let existing = index.all_generics();
        let effects = Forecast::new(&next, &existing, viewpoint.now).effects(&index.all_pods());
        self.overridden
            .get_or_init(|| overridden_generics(&effects));

        let mut notices = Vec::new();
        if let Some(previous) = previous
            && takes_anything_from(previous, &next, &self.terms(Some(previous)), &viewpoint)
        {
            let results = index.results(&self.key.namespace, previous);
            let pods: Vec<&str> = results.iter().map(|result| result.pod).collect();
            notices.push(viewpoint.notice(Act::Replaces, "Generic", previous, &[], &pods));
        }
        Preview::new(&effects, notices, &viewpoint, &self.freshness)
    }

    /// Makes sure that a new Generic is the newest, as the preview has promised.
    pub async fn wait_out_tie(&self) {
        if self.previous().is_none() {
            let existing = self.index().all_generics();
            let delay = self
                .request
                .delay_to_be_newest(&self.key.name, &existing, clock::now());
            tokio::time::sleep(delay).await;
        }
    }

    /// Writes the Generic, and says so. In a dry run the API server only checks it.
    pub async fn write(&self) -> Result<Generic> {
        let dry_run = self.args.dry_run;
        let written = write::create_or_replace(self, dry_run).await?;
        let line = escape_for_terminal(&describe_write(&written));
        let remark = if dry_run { " (dry run)" } else { "" };
        print(&format!("{line}{remark}\n"))?;
        Ok(written.generic)
    }

    pub fn timeout(&self) -> Duration {
        self.args.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub async fn wait_for_pods(&mut self, written: &mut Generic) -> Result<String> {
        let timeout = self.timeout();
        let live = &mut self.connected.live;
        wait::for_pods(live, &self.key, written, timeout).await
    }

    pub fn conclude(&self, written: &Generic, elapsed: &str) -> Result<()> {
        let name = &self.key.name;
        let undo_command = self.args.cluster.command_line(&["unset", name]);
        let outcome = wait::conclude(self.index(), &self.key, written, elapsed, &undo_command);
        self.warn_of_service(outcome.is_err());
        if let Some(pods) = self.describe_unreported() {
            // These pods have come since the check.
            if self.args.require_all && outcome.is_ok() {
                bail!(
                    "{pods}\n{name} stays in effect on the other pods. To remove it: {undo_command}"
                );
            }
            complain(&format!("warning: {pods}"));
        }
        print(&format!("{}. To undo: {undo_command}\n", outcome?))?;
        Ok(())
    }

    pub fn warn_of_unreported(&self) {
        if let Some(pods) = self.describe_unreported() {
            complain(&format!("warning: {pods}"));
        }
    }

    fn describe_unreported(&self) -> Option<String> {
        let SetRequest { service, pods, .. } = &self.request;
        let unreported = self
            .index()
            .unreported_among(&self.key.namespace, service, pods);
        let text = wait::describe_unreported(&unreported, self.args.change.width())?;
        Some(self.with_attach_hint(text))
    }
}

/// False for the repeat of one's own `set`, and for a Generic whose time is over.
fn takes_anything_from(
    previous: &Generic,
    next: &Generic,
    terms: &Terms,
    viewpoint: &Viewpoint,
) -> bool {
    if viewpoint.concerns_others(previous) {
        return true;
    }
    let next = Generic {
        expiry: Ok(terms.expiry),
        ..next.clone()
    };
    let is_repeat = next.is_same_version(previous) && previous.author.reason == terms.reason;
    !is_repeat && !previous.has_expired(viewpoint.now)
}

/// `generic/debug updated, until it is unset; it no longer sets trace`
fn describe_write(written: &Written) -> String {
    let Written {
        generic: written,
        previous,
        terms,
    } = written;
    let verb = match previous {
        None => "created",
        Some(previous) if previous.uid != written.uid => "created",
        Some(previous) if previous.generation == written.generation => "unchanged",
        Some(_) => "updated",
    };
    let mut line = format!("generic/{} {verb}, {}", written.name, terms.describe());

    if let Some(previous) = previous {
        let names = previous.parameter_names();
        let dropped: Vec<&str> = names.filter(|name| !written.sets(name)).collect();
        if !dropped.is_empty() {
            line.push_str(&format!("; it no longer sets {}", dropped.join(", ")));
        }
    }
    line
}
