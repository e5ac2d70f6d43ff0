//! Turns the settings into a service: a source for each kind, namespace and name, all in one folder.

use std::path::Path;

use configurator_config::{Body, File, Namespaces, Origin, Service, Source, Which};

use super::settings::{Kind, Objects};

const NAME: &str = "k8s-sidecar";

pub fn service(objects: &Objects, own_namespace: &str, folder: &Path, mode: u32) -> Service {
    let mut service = Service {
        name: NAME.to_owned(),
        ..Service::default()
    };
    for &kind in &objects.kinds {
        for namespace in namespaces(&objects.scope, own_namespace) {
            for which in selections(objects, kind, namespace) {
                let name = source_name(kind, namespace, &which);
                service.sources.insert(name, source(kind, namespace, which));
            }
        }
    }
    for source in service.sources.keys() {
        service.files.push(File {
            path: folder.to_owned(),
            mode,
            keeps_mode: false,
            body: Body::From {
                source: source.clone(),
                name: None,
            },
            owner: None,
            in_place: false,
            // Grafana keeps a provider's last dashboard if that provider's folder has gone.
            keeps_folders: true,
        });
    }
    service
}

/// `None` stands for all.
fn namespaces<'a>(scope: &'a Namespaces, own: &'a str) -> Vec<Option<&'a str>> {
    match scope {
        Namespaces::Own => vec![Some(own)],
        Namespaces::All => vec![None],
        Namespaces::These(names) => names.iter().map(|name| Some(name.as_str())).collect(),
    }
}

fn selections(objects: &Objects, kind: Kind, namespace: Option<&str>) -> Vec<Which> {
    let mut selections = Vec::new();
    for object in &objects.names {
        let fits_kind = object.kind.is_none_or(|own| own == kind);
        let fits_namespace = object.namespace.is_none() || object.namespace.as_deref() == namespace;
        if fits_kind && fits_namespace {
            selections.push(Which::Named(object.name.clone()));
        }
    }
    if selections.is_empty() {
        selections.push(Which::Selected(objects.selector.clone()));
    }
    selections
}

/// As the log shows it: `secret`, `shop/secret` or `shop/secret/tls`.
fn source_name(kind: Kind, namespace: Option<&str>, which: &Which) -> String {
    let kind = kind.to_string().to_lowercase();
    let mut parts = Vec::from_iter(namespace);
    parts.push(&kind);
    if let Which::Named(name) = which {
        parts.push(name);
    }
    parts.join("/")
}

fn source(kind: Kind, namespace: Option<&str>, which: Which) -> Source {
    let origin = Origin::Cluster {
        api_version: "v1".to_owned(),
        kind: kind.to_string(),
        which,
        namespaces: match namespace {
            Some(name) => Namespaces::These(vec![name.to_owned()]),
            None => Namespaces::All,
        },
    };
    Source {
        origin,
        optional: true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s_sidecar::settings::ObjectName;

    #[test]
    fn names_replace_the_label_only_where_they_fit() {
        let objects = Objects {
            kinds: vec![Kind::ConfigMap, Kind::Secret],
            scope: Namespaces::These(vec!["a".into(), "b".into(), "a".into()]),
            selector: "board".parse().unwrap(),
            names: vec![ObjectName {
                namespace: Some("b".into()),
                kind: Some(Kind::Secret),
                name: "tls".into(),
            }],
        };
        let service = service(&objects, "own", Path::new("/out"), 0o644);
        assert_eq!(
            Vec::from_iter(service.sources.keys()),
            ["a/configmap", "a/secret", "b/configmap", "b/secret/tls"]
        );
        assert_eq!(service.files.len(), 4);
    }
}
