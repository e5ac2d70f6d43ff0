//! Annotations that record one act, as `WHAT by USER`.
//!
//! The user is part of the value, so that a later act cannot leave an earlier one's user behind.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};

/// `TIME by USER`. `unset` writes it just before it deletes a Generic, since Kubernetes does not keep who did that.
pub const DELETING: &str = "rtcfg.dvext.io/deleting";
/// `UID/GENERATION by USER`. In that generation, `unset` has taken parameters out of the Generic.
pub const TRIMMED: &str = "rtcfg.dvext.io/trimmed";

const BEFORE_USER: &str = " by ";
/// The start of the field managers of our own commands, such as `configurator-set`.
const OWN_MANAGERS: &str = "configurator";

pub fn with_user(what: &str, user: Option<&str>) -> String {
    match user {
        Some(user) => format!("{what}{BEFORE_USER}{user}"),
        None => what.to_owned(),
    }
}

/// What a value says, and the user that it names.
pub fn split(value: &str) -> (&str, Option<&str>) {
    match value.split_once(BEFORE_USER) {
        Some((what, user)) => (what, Some(user)),
        None => (value, None),
    }
}

/// The user that an annotation names, unless it was copied.
pub fn user_in<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    let (_what, user) = split(annotation(metadata, key)?);
    user.filter(|_| !may_be_copied(metadata, key))
}

/// Whether a tool such as kubectl has written the annotation, which may then come from anybody's saved YAML.
///
/// A copy cannot bring `managedFields` along: the API server gives each field to the manager that wrote it.
pub(crate) fn may_be_copied(metadata: &ObjectMeta, key: &str) -> bool {
    let field = format!("f:{key}");
    let mut owners = metadata.managed_fields.iter().flatten().filter(|entry| {
        let fields = entry.fields_v1.as_ref();
        fields.is_some_and(|fields| fields.0["f:metadata"]["f:annotations"][&field].is_object())
    });
    owners.clone().next().is_some() && !owners.any(is_own)
}

pub(crate) fn is_own(entry: &ManagedFieldsEntry) -> bool {
    let manager = entry.manager.as_deref().unwrap_or_default();
    manager.starts_with(OWN_MANAGERS)
}

/// An empty one counts as absent.
pub(crate) fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    let value = metadata.annotations.as_ref()?.get(key)?;
    (!value.is_empty()).then_some(value)
}
