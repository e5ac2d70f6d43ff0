//! `set --dry-run -o yaml`: the Generic as a manifest, to apply at any later time.

use configurator_api::{GenericObject, author::REASON, lifetime::MaxTtl};
use kube::api::ObjectMeta;

use super::{command::Set, terms::Lifetime};
use crate::limits::limit_on;

impl Set {
    /// It has a `ttl`, which counts from when it is applied, and takes nothing over from the Generics that exist now.
    pub fn manifest(&self) -> GenericObject {
        let reason = self.args.reason.clone().filter(|reason| !reason.is_empty());
        let metadata = ObjectMeta {
            name: Some(self.key.name.clone()),
            namespace: Some(self.key.namespace.clone()),
            annotations: reason.map(|reason| [(REASON.to_owned(), reason)].into()),
            ..ObjectMeta::default()
        };
        let mut object = self.request.to_object(metadata, None);
        object.spec.ttl = self.ttl();
        object
    }

    fn ttl(&self) -> Option<String> {
        match self.args.lifetime {
            Some(Lifetime::For(lifetime)) => {
                let in_seconds = format!("{}s", lifetime.as_secs());
                // This writes it in the largest units that a `ttl` takes.
                let tidy = in_seconds.parse::<MaxTtl>();
                Some(tidy.map_or(in_seconds, String::from))
            }
            Some(Lifetime::Never) => None,
            None => {
                let next = self.request.to_generic(&self.key.name, None, None);
                Some(limit_on(&next, &self.index().all_pods())?.max_ttl.into())
            }
        }
    }
}
