//! Who set a Generic, and why.
//!
//! `set-by` alone cannot say. `kubectl patch` leaves the annotation as it was, and a patch that only removes a field
//! leaves no trace in `managedFields` either. But every edit raises the generation. So `set-by` counts for one
//! generation only: the one that `signed-version` names.
//!
//! An object has no uid before it is created, so its creator adds `signed-version` in a second write ([`bind`]). Until
//! then `set-by` counts for the first generation, unless it [may have been copied](may_be_copied).
//!
//! | write | `set-by` and `reason` | `extended-by` | `signed-version` |
//! |---|---|---|---|
//! | `set` ([`Signature::write_to`]) | replaced | removed | the generation written, unless it creates the Generic |
//! | `extend` ([`sign_extension`]) | kept | the user | moved on, if it named the generation before |
//! | `reapply` | kept | kept | kept, and so is the generation |
//! | any other edit | kept | kept | left behind, so that nobody is named |

use std::{collections::BTreeMap, fmt};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};

use crate::{
    Keeper, mark,
    mark::{DELETING, TRIMMED, annotation, is_own, may_be_copied},
};

pub const SET_BY: &str = "rtcfg.dvext.io/set-by";
pub const EXTENDED_BY: &str = "rtcfg.dvext.io/extended-by";
pub const REASON: &str = "rtcfg.dvext.io/reason";
/// `UID/GENERATION`. The uid keeps a copy or a restored backup from passing for the original.
pub const SIGNED_VERSION: &str = "rtcfg.dvext.io/signed-version";

/// The field manager of `set`, by which the controller knows the Generics that it may delete.
pub const SET_MANAGER: &str = "configurator-set";
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Who made a Generic what it is now. It is displayed as the user, or else the tool, or else `unknown`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Author {
    /// `None` unless it is certain that nobody else has edited the Generic since.
    pub user: Option<String>,
    /// Who has since changed the expiry, and nothing else.
    pub extended_by: Option<String>,
    /// Who made this generation by taking parameters out of the one before.
    pub trimmed_by: Option<String>,
    /// The value of [`DELETING`]. The deletion that it announces may never have come.
    pub deleting: Option<String>,
    /// Where no user is known: the field manager that last wrote to the spec, such as `kubectl-patch`.
    pub tool: Option<String>,
    pub reason: Option<String>,
    /// Whether `set-by` names a user whose Generic may have been edited since. The reason is then that user's too.
    pub is_edited: bool,
    /// Whether `set` made it, and no owner or manifest has taken it over.
    pub is_ad_hoc: bool,
    pub keeper: Option<Keeper>,
}

impl Author {
    pub fn of(metadata: &ObjectMeta) -> Self {
        let read = |key| annotation(metadata, key).map(str::to_owned);
        let mut author = Self {
            reason: read(REASON),
            trimmed_by: trimmed_by(metadata).map(str::to_owned),
            deleting: read(DELETING),
            is_ad_hoc: is_ad_hoc(metadata),
            keeper: Keeper::of(metadata),
            ..Self::default()
        };
        if is_signed(metadata) {
            author.user = read(SET_BY);
            author.extended_by = read(EXTENDED_BY);
        } else {
            author.is_edited = annotation(metadata, SET_BY).is_some();
        }
        if author.user.is_none() {
            author.tool = last_other_tool(metadata).map(str::to_owned);
        }
        author
    }

    /// The user, or else the tool.
    pub fn name(&self) -> Option<&str> {
        self.user.as_deref().or(self.tool.as_deref())
    }
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name().unwrap_or("unknown"))
    }
}

/// What a writer records of itself.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub set_by: Option<String>,
    pub reason: Option<String>,
}

impl Signature {
    /// Replaces what an earlier writer recorded, and leaves other annotations alone.
    ///
    /// `metadata` is that of a new object, or as it was just read. The write must carry its resourceVersion, and
    /// `changes_spec` tells whether it changes `spec` or `selector`, and so raises the generation.
    pub fn write_to(&self, metadata: &mut ObjectMeta, changes_spec: bool) {
        let version = version_after(metadata, changes_spec.into());
        let annotations = metadata.annotations.get_or_insert_default();
        put(annotations, SET_BY, self.set_by.as_deref());
        put(annotations, REASON, self.reason.as_deref());
        put(annotations, EXTENDED_BY, None);
        put(annotations, SIGNED_VERSION, version.as_deref());
    }
}

/// Records that `user` changes the expiry and nothing else, so that whoever set the values stays named.
///
/// `metadata` is as it was just read. The write must carry its resourceVersion, and must really change the expiry.
pub fn sign_extension(metadata: &mut ObjectMeta, user: Option<&str>) {
    let was_signed = is_signed(metadata);
    let version = version_after(metadata, 1);
    let annotations = metadata.annotations.get_or_insert_default();
    put(annotations, EXTENDED_BY, user);
    if was_signed {
        put(annotations, SIGNED_VERSION, version.as_deref());
    }
}

/// Records that `user` takes parameters out. `metadata` is as it was just read, and the write must change the spec.
pub fn sign_trim(metadata: &mut ObjectMeta, user: Option<&str>) {
    let value = version_after(metadata, 1).map(|version| mark::with_user(&version, user));
    let annotations = metadata.annotations.get_or_insert_default();
    put(annotations, TRIMMED, value.as_deref());
}

/// Whether the object names its creator, and has yet to be [bound](bind).
pub fn is_unbound(metadata: &ObjectMeta) -> bool {
    annotation(metadata, SET_BY).is_some()
        && annotation(metadata, SIGNED_VERSION).is_none()
        && is_signed(metadata)
}

/// Ties the signature of a new object to its uid. Readers that do not look at `managedFields`, such as the set-by
/// policy and older sidecars, can then tell it from a copy too.
pub fn bind(metadata: &mut ObjectMeta) {
    let version = version_after(metadata, 0);
    let annotations = metadata.annotations.get_or_insert_default();
    put(annotations, SIGNED_VERSION, version.as_deref());
}

fn trimmed_by(metadata: &ObjectMeta) -> Option<&str> {
    let (version, user) = mark::split(annotation(metadata, TRIMMED)?);
    user.filter(|_| Some(version) == version_after(metadata, 0).as_deref())
}

/// Whether the annotations were written for the generation that the object has now.
fn is_signed(metadata: &ObjectMeta) -> bool {
    match annotation(metadata, SIGNED_VERSION) {
        Some(signed) => Some(signed) == version_after(metadata, 0).as_deref(),
        None => metadata.generation == Some(1) && !may_be_copied(metadata, SET_BY),
    }
}

/// The object's version after that many edits. `None` for one that is yet to be created.
fn version_after(metadata: &ObjectMeta, edits: i64) -> Option<String> {
    let uid = metadata.uid.as_ref()?;
    let generation = metadata.generation?.saturating_add(edits);
    Some(format!("{uid}/{generation}"))
}

/// The last manager to write to the spec or the selector, unless one of our own commands has written since.
fn last_other_tool(metadata: &ObjectMeta) -> Option<&str> {
    let entries = metadata.managed_fields.iter().flatten();
    let last = entries
        .filter(|entry| owns_part_of_spec(entry))
        // Times are whole seconds. In a tie the other tool came last, or our signature would still be valid.
        .max_by_key(|entry| (&entry.time, !is_own(entry)))?;
    if is_own(last) {
        return None;
    }
    last.manager.as_deref()
}

/// The creator is the field manager that owns `spec.service`. An apply that changes nothing takes over no field, so
/// it is recognised by its annotation or its operation.
fn is_ad_hoc(metadata: &ObjectMeta) -> bool {
    let entries = metadata.managed_fields.as_deref().unwrap_or_default();
    let is_made_by_set = entries.iter().any(|entry| {
        let fields = entry.fields_v1.as_ref();
        let owns_service = fields.is_some_and(|fields| fields.0["f:spec"]["f:service"].is_object());
        owns_service && entry.manager.as_deref() == Some(SET_MANAGER)
    });
    let is_applied = annotation(metadata, LAST_APPLIED).is_some()
        || entries
            .iter()
            .any(|entry| entry.operation.as_deref() == Some("Apply"));
    let has_owner = metadata.owner_references.iter().flatten().next().is_some();
    is_made_by_set && !is_applied && !has_owner
}

fn owns_part_of_spec(entry: &ManagedFieldsEntry) -> bool {
    let Some(fields) = &entry.fields_v1 else {
        return false;
    };
    fields.0.get("f:spec").is_some() || fields.0.get("f:selector").is_some()
}

fn put(annotations: &mut BTreeMap<String, String>, key: &str, value: Option<&str>) {
    match value {
        Some(value) => annotations.insert(key.to_owned(), value.to_owned()),
        None => annotations.remove(key),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signature(user: &str) -> Signature {
        Signature {
            set_by: Some(user.to_owned()),
            reason: None,
        }
    }

    fn created_by(user: &str) -> ObjectMeta {
        let mut metadata = ObjectMeta::default();
        signature(user).write_to(&mut metadata, true);
        metadata.uid = Some("u".to_owned());
        metadata.generation = Some(1);
        metadata
    }

    fn edit(metadata: &mut ObjectMeta) {
        metadata.generation = metadata.generation.map(|generation| generation + 1);
    }

    fn user(metadata: &ObjectMeta) -> Option<String> {
        Author::of(metadata).user
    }

    #[test]
    fn a_signature_lasts_until_the_next_edit() {
        for changes_spec in [true, false] {
            let mut metadata = created_by("ann");
            assert_eq!(user(&metadata).unwrap(), "ann");

            signature("bob").write_to(&mut metadata, changes_spec);
            if changes_spec {
                edit(&mut metadata);
            }
            assert_eq!(user(&metadata).unwrap(), "bob");

            edit(&mut metadata);
            assert_eq!(user(&metadata), None);
        }
    }

    #[test]
    fn an_extension_keeps_the_author_and_does_not_revive_one() {
        let mut metadata = created_by("ann");
        sign_extension(&mut metadata, Some("bob"));
        edit(&mut metadata);
        let author = Author::of(&metadata);
        assert_eq!(author.user.unwrap(), "ann");
        assert_eq!(author.extended_by.unwrap(), "bob");

        edit(&mut metadata);
        sign_extension(&mut metadata, Some("bob"));
        edit(&mut metadata);
        assert_eq!(user(&metadata), None);
    }

    #[test]
    fn a_trim_names_its_user_for_that_generation_alone() {
        let mut metadata = created_by("ann");
        sign_trim(&mut metadata, Some("bob"));
        edit(&mut metadata);
        assert_eq!(Author::of(&metadata).trimmed_by.unwrap(), "bob");

        edit(&mut metadata);
        assert_eq!(Author::of(&metadata).trimmed_by, None);
    }

    #[test]
    fn a_copy_does_not_pass_for_the_original() {
        let mut metadata = created_by("ann");
        assert!(is_unbound(&metadata));
        bind(&mut metadata);
        assert_eq!(user(&metadata).unwrap(), "ann");
        metadata.uid = Some("copy".to_owned());
        assert_eq!(user(&metadata), None);
    }
}
