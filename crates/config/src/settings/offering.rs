//! What a config offers of the settings that its program has listed.

use std::{collections::BTreeMap, sync::Arc};

use configurator_api::{
    ParameterSchema,
    offer::{Catalog, Refused, is_same_name},
};
use configurator_util::text::suggest;

use super::{Objection, SettingList, Settings, list::Listed};
use crate::service::Service;

#[derive(Debug, PartialEq)]
pub struct Offering {
    pub list: Arc<SettingList>,
    pub catalog: Catalog,
    /// The catalog as it is stored in the cluster.
    pub json: Arc<str>,
    pub digest: String,
    /// A sentence for each exact name under `offer` that is not offered all the same.
    pub problems: Vec<String>,
}

impl Offering {
    /// `None` unless the service offers settings.
    pub fn new(service: &Service, list: &Arc<SettingList>) -> Option<Self> {
        let settings = service.settings_in_use()?;
        let each = &service.each_setting()?.schema;
        let mut catalog = Catalog::default();
        let mut refused = BTreeMap::<String, Vec<String>>::new();
        for listed in list.iter().filter(|listed| !service.declares(&listed.name)) {
            match objection(settings, service, listed) {
                Some(objection) => {
                    let names = refused.entry(objection.to_string()).or_default();
                    names.push(listed.name.clone());
                }
                None => catalog.parameters.push(ParameterSchema {
                    name: listed.name.clone(),
                    domain: listed.domain.as_ref().unwrap_or(&each.domain).clone(),
                    key: None,
                    default: None,
                    max_ttl: each.max_ttl,
                    description: listed.description.clone(),
                }),
            }
        }
        catalog.parameters.shrink_to_fit();
        let groups = refused.into_iter();
        catalog.refused = groups.map(|(why, names)| Refused { why, names }).collect();

        // It holds only texts and finite numbers, so this cannot fail.
        let json = serde_json::to_string(&catalog).unwrap_or_default();
        let exact_names = settings.exact_names();
        let problems = exact_names.filter_map(|name| problem_with(name, settings, service, list));
        Some(Self {
            list: Arc::clone(list),
            catalog,
            digest: Catalog::digest_of(&json),
            json: json.into(),
            problems: problems.collect(),
        })
    }
}

/// What the program rules out comes first, since no `offer` can change that.
fn objection<'a>(
    settings: &'a Settings,
    service: &'a Service,
    listed: &'a Listed,
) -> Option<Objection<'a>> {
    if listed.needs_restart {
        return Some(Objection::NeedsRestart);
    }
    if let Some(reason) = &listed.refused {
        return Some(Objection::Impossible(reason));
    }
    settings.objection(service, &listed.name, Some(listed))
}

fn problem_with(
    name: &str,
    settings: &Settings,
    service: &Service,
    list: &SettingList,
) -> Option<String> {
    if service.declares(name) {
        return None;
    }
    let Some(listed) = list.iter().find(|listed| is_same_name(&listed.name, name)) else {
        let suggestion = suggest(name, list.iter().map(|listed| listed.name.as_str()));
        return Some(format!(
            "`offer` names {name}, which the program does not have; {suggestion}"
        ));
    };
    let objection = objection(settings, service, listed)?;
    Some(format!("`offer` names {name}, which {objection}"))
}
