//! Checks an entry under `files`.

use std::path::{Path, PathBuf};

use configurator_util::{
    text::suggest,
    yaml::{At, ConfigError},
};

use super::{
    context::Context,
    keys::{forbid, optional},
};
use crate::{
    service::{Body, File, FileOwner},
    shape::Text,
    spec,
    template::Place,
};

const DEFAULT_MODE: u32 = 0o644;
const OWNER_READS: u32 = 0o400;

impl Context<'_> {
    pub(super) fn file(&self, spec: &At<spec::File>) -> Result<File, ConfigError> {
        Ok(File {
            path: output_path(&spec.path)?,
            mode: optional(&spec.mode, mode)?.unwrap_or(DEFAULT_MODE),
            keeps_mode: spec.mode.is_none(),
            body: self.body(spec)?,
            owner: optional(&spec.owner, owner)?,
            in_place: spec.in_place.unwrap_or(false),
            keeps_folders: false,
        })
    }

    fn body(&self, spec: &At<spec::File>) -> Result<Body, ConfigError> {
        match (&spec.template, &spec.from) {
            (Some(text), None) => {
                forbid(
                    "name",
                    &spec.name,
                    "is only for a folder that is made `from` a source",
                )?;
                Ok(Body::Template(self.template(text, Place::File)?))
            }
            (None, Some(from)) => self.folder(from, &spec.name),
            _ => Err(spec.error("a file needs either `template` or `from`")),
        }
    }

    fn folder(&self, from: &Text, name: &Option<Text>) -> Result<Body, ConfigError> {
        let source = from.as_str();
        let defined = self.spec.sources.as_ref();
        if !defined.is_some_and(|defined| defined.contains_key(source)) {
            let sources = self.spec.sources().map(|(name, _)| name.as_str());
            return Err(from.error(format!(
                "unknown source `{source}`; {}",
                suggest(source, sources)
            )));
        }
        let context = Context {
            local_variables: &["object", "key"],
            ..self.clone()
        };
        let name = optional(name, |text| context.template(text, Place::Word))?;
        if let Some(name) = &name
            && name.names_variable("revision")
        {
            return Err(from
                .error("`name` cannot use `revision`, since the revision is computed from the files' names"));
        }
        Ok(Body::From {
            source: source.to_owned(),
            name,
        })
    }
}

fn mode(text: &Text) -> Result<u32, ConfigError> {
    match u32::from_str_radix(text.as_str().trim_start_matches("0o"), 8) {
        // The sidecar must be able to read the file back, to see that it is still what was written.
        Ok(mode @ ..=0o777) if mode & OWNER_READS != 0 => Ok(mode),
        _ => Err(text.error("the mode must be octal and let the owner read, like \"0644\"")),
    }
}

/// The path of something that the sidecar writes.
pub(super) fn output_path(text: &Text) -> Result<PathBuf, ConfigError> {
    let path = Path::new(text.as_str());
    if path.file_name().is_none() || text.as_str().contains("{{") {
        return Err(text.error("path must name a file or a folder, and cannot be a template"));
    }
    Ok(path.components().collect())
}

/// Names are not taken, since the sidecar's image need not know the app's users.
fn owner(text: &Text) -> Result<FileOwner, ConfigError> {
    let invalid =
        || text.error("the owner must be numeric IDs, like \"101:102\", \"101\" or \":102\"");
    let id = |part: &str| match part.parse::<u32>() {
        _ if part.is_empty() => Ok(None),
        // To chown, the greatest number means no change.
        Ok(id) if id != u32::MAX => Ok(Some(id)),
        _ => Err(invalid()),
    };
    let (user, group) = text.as_str().split_once(':').unwrap_or((text.as_str(), ""));
    if user.is_empty() && group.is_empty() {
        return Err(invalid());
    }
    Ok(FileOwner {
        uid: id(user)?,
        gid: id(group)?,
    })
}
