//! Which parameters the user may set, where the chart's policy `configurator-parameter-rights` is enforced.
//!
//! Without that policy RBAC grants no parameter and all may be set, and few users may read policies. So a dry run first
//! shows whether the policy refuses, and only then is RBAC asked. A question that gets no answer refuses nothing: the
//! API server has the last word on the write itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use anyhow::{Result, bail};
use configurator_api as api;
use configurator_cluster::k8s::{ApiKind, CallError, Objects};
use futures::{StreamExt, stream};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{Client, api::DynamicObject};
use serde_json::json;

/// How the API server names the policy in a refusal.
const POLICY: &str = "ValidatingAdmissionPolicy 'configurator-parameter-rights";
const DRY_RUN_NAME: &str = "configurator-rights-check";
pub const MAX_CONCURRENT_CALLS: usize = 8;

/// A parameter of a service, or a family such as `drain.*`. It is displayed as a Role names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parameter<'a> {
    pub service: &'a str,
    pub name: &'a str,
}

impl fmt::Display for Parameter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.service, self.name)
    }
}

impl Parameter<'_> {
    /// The `resourceNames` of which any one grants it. The policy asks about the same ones.
    fn granting_names(&self) -> Vec<String> {
        let service = self.service;
        let mut names = vec![self.to_string(), format!("{service}:*")];
        if let Some((family, _key)) = self.name.split_once('.') {
            names.push(format!("{service}:{family}.*"));
        }
        names
    }
}

/// The user's rights in one namespace.
pub struct Rights<'a> {
    pub client: &'a Client,
    pub namespace: &'a str,
}

impl Rights<'_> {
    /// Fails if the policy would refuse a write that concerns these parameters of `service`.
    pub async fn require(&self, service: &str, names: &BTreeSet<&str>) -> Result<()> {
        if !self.policy_refuses(service, names).await {
            return Ok(());
        }
        let parameters: Vec<Parameter> = names
            .iter()
            .map(|name| Parameter { service, name })
            .collect();
        let denied = self.denied_by_rbac(&parameters).await.unwrap_or_default();
        if denied.is_empty() {
            return Ok(());
        }
        let names: Vec<String> = denied.iter().map(Parameter::to_string).collect();
        bail!(
            "you may not set {} in the namespace {}; ask for the rule \
             {{apiGroups: [{}], resources: [parameters], resourceNames: {}, verbs: [set]}}",
            names.join(", "),
            self.namespace,
            api::GROUP,
            json!(names)
        )
    }

    /// Those of `parameters` that the user may not set. `None` unless the policy is known to limit this user.
    pub async fn denied<'p>(
        &self,
        parameters: &[Parameter<'p>],
    ) -> Option<BTreeSet<Parameter<'p>>> {
        // In practice only a rule without `resourceNames` grants this one.
        if !self.policy_refuses("*", &BTreeSet::from(["*"])).await {
            return None;
        }
        self.denied_by_rbac(parameters).await.ok()
    }

    async fn policy_refuses(&self, service: &str, names: &BTreeSet<&str>) -> bool {
        let parameters: BTreeMap<&str, &str> = names.iter().map(|name| (*name, "")).collect();
        let kind = api::generics();
        let generic = DynamicObject::new(DRY_RUN_NAME, &kind)
            .data(json!({"spec": {"service": service, "config": {"parameters": parameters}}}));
        let generics: Objects = Objects::new(self.client, kind, Some(self.namespace)).dry_run(true);
        let answer = generics.create(&generic).await;
        answer.is_err_and(|error| error.answer_contains(POLICY))
    }

    async fn denied_by_rbac<'p>(
        &self,
        parameters: &[Parameter<'p>],
    ) -> Result<BTreeSet<Parameter<'p>>, CallError> {
        let names: BTreeSet<String> = parameters
            .iter()
            .flat_map(Parameter::granting_names)
            .collect();
        let mut answers = stream::iter(&names)
            .map(async |name| (name, self.is_granted(name).await))
            .buffer_unordered(MAX_CONCURRENT_CALLS);
        let mut granted = BTreeSet::new();
        while let Some((name, is_granted)) = answers.next().await {
            if is_granted? {
                granted.insert(name);
            }
        }

        let mut denied = BTreeSet::new();
        for parameter in parameters {
            let names = parameter.granting_names();
            if !names.iter().any(|name| granted.contains(name)) {
                denied.insert(*parameter);
            }
        }
        Ok(denied)
    }

    async fn is_granted(&self, resource_name: &str) -> Result<bool, CallError> {
        let attributes = ResourceAttributes {
            group: Some(api::GROUP.to_owned()),
            resource: Some("parameters".to_owned()),
            namespace: Some(self.namespace.to_owned()),
            name: Some(resource_name.to_owned()),
            verb: Some("set".to_owned()),
            ..ResourceAttributes::default()
        };
        let question = SelfSubjectAccessReview {
            spec: SelfSubjectAccessReviewSpec {
                resource_attributes: Some(attributes),
                non_resource_attributes: None,
            },
            ..SelfSubjectAccessReview::default()
        };
        let kind = ApiKind::of::<SelfSubjectAccessReview>();
        let reviews = Objects::new(self.client, kind, None);
        let answer: SelfSubjectAccessReview = reviews.create(&question).await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }
}
