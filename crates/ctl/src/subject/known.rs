//! What the cluster has that a word could name.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use configurator_api::{
    Generic, Keeper, WorkloadKind,
    generic::PodSelector,
    report::GenericReport,
    rollout::{StoredRollout, revision_in_name},
    status::{Candidate, ReportingPod},
};
use configurator_cluster::index::Index;
use configurator_config::Recipe;
use configurator_util::text::suggest;
use kube::Client;

use super::{ChangeKind, Extent, Menu, Words, services::require_on_any, words::has_value};
use crate::{
    cluster::NamespaceScope,
    commands::LiveRollouts,
    live_index::LiveIndex,
    not_found::{no_generic, require_service},
};

pub struct Known<'a> {
    pub generics: Vec<&'a Generic>,
    pub rollouts: Vec<&'a StoredRollout>,
    /// Those with a report.
    pub pods: Vec<ReportingPod<'a>>,
    /// All that are live.
    pub candidates: Vec<Candidate<'a>>,
    pub scope: NamespaceScope,
}

/// A Generic also goes by the name of its rollout, which may be deleted by now.
pub fn goes_by(entry: &GenericReport, name: &str) -> bool {
    entry.name == name || revision_in_name(&entry.name, name).is_some()
}

impl<'a> Known<'a> {
    /// For a command that is about the programs, and not about changes to them.
    pub fn of_pods(index: &'a Index, scope: NamespaceScope) -> Self {
        Self {
            generics: Vec::new(),
            rollouts: Vec::new(),
            pods: index.all_pods(),
            candidates: index.candidates(None),
            scope,
        }
    }

    pub fn of(index: &'a Index, rollouts: &'a LiveRollouts, scope: NamespaceScope) -> Self {
        Self {
            generics: index.all_generics(),
            rollouts: rollouts.all().collect(),
            ..Self::of_pods(index, scope)
        }
    }

    /// Each rollout as the Generic that it amounts to, and each Generic that is no part of a rollout.
    pub fn changes(&self) -> impl Iterator<Item = &'a Generic> {
        let generics = self.generics_and_rollouts();
        generics.filter(|generic| generic.author.keeper != Some(Keeper::Rollout))
    }

    fn generics_and_rollouts(&self) -> impl Iterator<Item = &'a Generic> {
        let rollouts = self.rollouts.iter().map(|rollout| &rollout.as_generic);
        self.generics.iter().copied().chain(rollouts)
    }

    fn reported(&self) -> impl Iterator<Item = &'a GenericReport> {
        self.pods.iter().flat_map(|pod| pod.generics())
    }

    /// One that is deleted counts until it is undone.
    pub fn has_generic(&self, name: &str) -> bool {
        self.generics.iter().any(|generic| generic.name == name)
            || self.reported().any(|entry| entry.name == name)
    }

    pub(super) fn has_change(&self, name: &str) -> bool {
        self.generics_and_rollouts().any(|it| it.name == name)
            || self.reported().any(|entry| goes_by(entry, name))
    }

    pub(super) fn has_service(&self, service: &str) -> bool {
        self.generics_of(service).next().is_some()
            || self.pods.iter().any(|pod| pod.service(service).is_some())
    }

    fn has_pod(&self, name: &str) -> bool {
        self.candidates.iter().any(|pod| pod.name == name)
    }

    fn generics_of(&self, service: &str) -> impl Iterator<Item = &'a Generic> {
        let generics = self.generics_and_rollouts();
        generics.filter(move |generic| generic.service.as_deref() == Ok(service))
    }

    /// Those of the selected pods, each once however many pods have it.
    pub fn menus(&self, target: &PodSelector) -> Vec<Menu<'a>> {
        let mut menus: Vec<Menu> = Vec::new();
        for pod in &self.pods {
            if !target.matches(pod.name, pod.labels) {
                continue;
            }
            for menu in pod.services().iter().map(Menu::from) {
                if !menus.contains(&menu) {
                    menus.push(menu);
                }
            }
        }
        menus
    }

    /// The services whose `parameter` a Generic sets on the selected pods, or else those that list it there.
    pub(super) fn services_with(&self, parameter: &str, target: &PodSelector) -> BTreeSet<&'a str> {
        let mut services = BTreeSet::new();
        for generic in self.generics_and_rollouts() {
            if generic.sets(parameter) && self.extent(generic, target) != Extent::Apart {
                services.extend(generic.service.as_deref());
            }
        }
        if services.is_empty() {
            let menus = self.menus(target).into_iter();
            services.extend(menus.filter(|it| it.lists(parameter)).map(|it| it.service));
        }
        services
    }

    pub fn extent(&self, generic: &Generic, target: &PodSelector) -> Extent<'a> {
        Extent::of(generic, target, &self.candidates)
    }

    /// Takes each name that can only be a live pod for `pod/NAME`.
    pub fn take_bare_pods(&self, words: &mut Words) {
        for name in std::mem::take(&mut words.names) {
            // `--attach` has yet to start the service that is named after a recipe.
            let is_service = || self.has_service(&name) || Recipe::named(&name).is_ok();
            let is_only_pod = self.has_pod(&name)
                && !(words.names.is_empty() && is_service())
                && !self.generics_and_rollouts().any(|it| it.name == name)
                && self
                    .services_with(&name, &PodSelector::default())
                    .is_empty();
            if is_only_pod {
                words.target.pods.push(name);
            } else {
                words.names.push(name);
            }
        }
    }

    /// How to write the target that one of these names seems meant for.
    pub fn target_hint(&self, names: &[String]) -> Option<String> {
        for pair in names.windows(2) {
            let (kind, name) = (&pair[0], &pair[1]);
            if WorkloadKind::called(kind).is_some() || ChangeKind::called(kind).is_some() {
                return Some(format!(
                    "Write a kind and a name as one word: {kind}/{name}"
                ));
            }
        }
        let pod = names
            .iter()
            .find(|name| self.has_pod(name) && !self.has_service(name))?;
        Some(format!("If you mean the pod, write pod/{pod}"))
    }

    /// For a command line with no target, if pods seem to be named after one of these names.
    pub fn workload_hint(&self, names: &[String]) -> Option<String> {
        let workload = names.iter().find(|name| self.looks_like_workload(name))?;
        Some(format!(
            "If you mean a workload, write its kind too, as in deployment/{workload}"
        ))
    }

    fn looks_like_workload(&self, name: &str) -> bool {
        if self.has_change(name) || self.has_service(name) {
            return false;
        }
        let prefix = format!("{name}-");
        self.candidates
            .iter()
            .any(|pod| pod.name.starts_with(&prefix))
    }

    /// Fails if the target is likely misspelt: it selects no live pod, and no Generic is meant for it.
    pub fn require_pods(&self, target: &PodSelector) -> Result<()> {
        let (pods, scope) = (&self.candidates, &self.scope);
        let is_named_by = |generic: &Generic, name: &String| {
            let own = generic.selector.as_ref().ok();
            own.and_then(|own| own.pod_names.as_ref())
                .is_some_and(|names| names.contains(name))
        };
        for name in target.pod_names.iter().flatten() {
            if !self.has_pod(name) && !self.changes().any(|it| is_named_by(it, name)) {
                let hint = suggest(name, pods.iter().map(|pod| pod.name));
                bail!("no live pod {name} {scope}; {hint}");
            }
        }
        let is_in_use = target.selector.selects_all()
            || pods.iter().any(|pod| target.matches(pod.name, pod.labels))
            || self
                .changes()
                .any(|it| self.extent(it, target) == Extent::Within);
        if !is_in_use {
            bail!("no selected pod {scope} matches {}", target.selector);
        }
        Ok(())
    }

    /// A name that a Generic and a rollout share means the Generic, so the kind must agree with that.
    pub(super) fn require_kind(&self, kind: ChangeKind, name: &str) -> Result<()> {
        self.require_changes(&[name.to_owned()])?;
        let actual = if self.has_generic(name) {
            ChangeKind::Generic
        } else {
            ChangeKind::ConfigRollout
        };
        if actual != kind {
            bail!(
                "here {name} means the {actual} of that name, and no {kind}; see `kubectl get generics,configrollouts`"
            );
        }
        Ok(())
    }

    pub(super) fn require_changes(&self, names: &[String]) -> Result<()> {
        let Some(unknown) = names.iter().find(|name| !self.has_change(name)) else {
            return Ok(());
        };
        let stored = self.generics_and_rollouts().map(|it| it.name.as_str());
        let known: BTreeSet<&str> = stored.chain(self.reported().map(|it| &*it.name)).collect();
        Err(no_generic(unknown, &self.scope, known.into_iter()))
    }

    pub(super) fn require_service(&self, service: &str) -> Result<()> {
        if self.has_service(service) || self.pods.iter().any(|pod| pod.may_have_service(service)) {
            return Ok(());
        }
        require_service(service, &self.pods, &self.scope)
    }

    /// A Generic may set a parameter that no pod offers, and that is a good reason to ask about it.
    pub(super) fn require_parameter(&self, service: Option<&str>, name: &str) -> Result<()> {
        let is_wanted = |other: &str| service.is_none_or(|service| service == other);
        let mut setting = self.generics_and_rollouts().filter(|it| it.sets(name));
        if setting.any(|generic| generic.service.as_deref().is_ok_and(is_wanted)) {
            return Ok(());
        }
        if name.contains('=') {
            bail!(has_value(name));
        }
        let mut menus = self.menus(&PodSelector::default());
        menus.retain(|menu| is_wanted(menu.service));
        Ok(require_on_any(name, &menus)?)
    }

    /// Loads the settings that the pods offer, if one of the `names` can be nothing else.
    pub async fn load_catalogs_for(&self, names: &[String], live: &LiveIndex, client: &Client) {
        let is_known = |name: &String| {
            self.has_change(name)
                || self.has_service(name)
                || self.has_pod(name)
                || !self.services_with(name, &PodSelector::default()).is_empty()
        };
        if !names.iter().all(is_known) {
            live.catalogs.load(client, None).await;
        }
    }
}
