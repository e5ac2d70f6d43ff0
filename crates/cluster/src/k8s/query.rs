//! Names a set of objects.

use std::fmt;

use configurator_api::{ConfigReport, Selector, offer::CATALOG_LABEL};

use super::kind::ApiKind;

/// Where a command or a watch looks. It is displayed as part of a sentence: `in the namespace shop`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum NamespaceScope {
    #[strum(to_string = "in any namespace")]
    All,
    #[strum(to_string = "in the namespace {0}")]
    One(String),
}

impl NamespaceScope {
    /// `None` for all namespaces.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::All => None,
            Self::One(namespace) => Some(namespace),
        }
    }

    pub fn contains(&self, namespace: &str) -> bool {
        self.namespace().is_none_or(|own| own == namespace)
    }
}

/// The objects that a watch is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub kind: ApiKind,
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    pub(super) name: Option<String>,
    pub(super) label_selector: Option<String>,
    pub(super) metadata_only: bool,
}

impl Query {
    /// Every object of a kind, in one namespace or in all.
    pub fn new(kind: impl Into<ApiKind>, namespace: Option<&str>) -> Self {
        Self {
            kind: kind.into(),
            namespace: namespace.map(str::to_owned),
            name: None,
            label_selector: None,
            metadata_only: false,
        }
    }

    /// The pods' own reports, without the large ones that hold their catalogs.
    pub fn reports(namespace: Option<&str>) -> Self {
        let reports = Self::new(ApiKind::of::<ConfigReport>(), namespace);
        reports.selecting(&Selector::without(CATALOG_LABEL))
    }

    pub fn selecting(mut self, selector: &Selector) -> Self {
        if !selector.selects_all() {
            self.label_selector = Some(selector.to_string());
        }
        self
    }

    pub fn named(mut self, name: &str) -> Self {
        self.name = Some(name.to_owned());
        self
    }

    /// Has the API server send only each object's metadata.
    pub fn metadata_only(mut self) -> Self {
        self.metadata_only = true;
        self
    }
}

/// Reads like `ConfigMaps with app=web in shop`.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = &self.kind.name;
        let has_irregular_plural = kind.ends_with(['s', 'y']);
        match &self.name {
            Some(name) => write!(f, "{kind} {name}")?,
            None if has_irregular_plural => write!(f, "{kind} objects")?,
            None => write!(f, "{kind}s")?,
        }
        // That the catalogs are left out would only puzzle a user.
        if let Some(selector) = &self.label_selector
            && selector.strip_prefix('!') != Some(CATALOG_LABEL)
        {
            write!(f, " with {selector}")?;
        }
        if let Some(namespace) = &self.namespace {
            write!(f, " in {namespace}")?;
        }
        Ok(())
    }
}
