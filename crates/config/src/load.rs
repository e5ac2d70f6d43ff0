//! Reads config files and folders, and checks that their services fit together.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use configurator_util::{
    digest::Digest,
    text::{head, is_plain},
    yaml,
    yaml::{At, ConfigError, ConfigFileError},
};
use serde_saphyr::DuplicateKeyPolicy;

use crate::{
    claims::Claims, legacy, recipe, service::Service, shape::Shape, spec, validate, validate::Role,
};

const MAX_SHOWN_NAME_BYTES: usize = 80;

#[derive(Debug, Default)]
pub struct Config {
    pub services: Vec<Arc<Service>>,
    pub warnings: Vec<ConfigFileError>,
    /// The same warnings, by the name of the service that each is about.
    pub warnings_by_service: BTreeMap<String, Vec<ConfigFileError>>,
    /// Of the texts of its files, in order.
    digest: Digest,
    claims: Claims,
}

/// A list is in the legacy form, and a mapping is one service.
type Document = At<Shape<legacy::Node, Box<spec::Service>>>;

pub fn load(paths: &[PathBuf], role: Role) -> Result<Config, ConfigFileError> {
    let mut config = Config::default();
    for path in paths {
        let files = yaml::files(path)?;
        if files.is_empty() {
            return Err(
                ConfigError::without_line("the folder has no *.yaml or *.yml file").in_file(path),
            );
        }
        for file in files {
            yaml::read(&file)
                .and_then(|text| config.add_file(&text, &file, role))
                .map_err(|error| error.in_file(&file))?;
        }
    }
    Ok(config)
}

/// Loads a config as `run` would, or else as `exec` would, for the commands that do not know which it is meant for.
pub fn load_for_either_role(paths: &[PathBuf]) -> Result<Config, ConfigFileError> {
    let mut refusal = match load(paths, Role::Sidecar) {
        Ok(config) => return Ok(config),
        Err(refusal) => refusal,
    };
    match load(paths, Role::Parent) {
        Ok(mut config) => {
            refusal.error.message = format!(
                "only `configurator exec` takes this config; `configurator run` refuses it: {}",
                refusal.error.message
            );
            config.warnings.insert(0, refusal);
            Ok(config)
        }
        Err(exec_refusal) => {
            // If the config is meant for `exec`, then this is the mistake that its author is looking for.
            if exec_refusal != refusal {
                refusal.error.message +=
                    &format!("\n`configurator exec` refuses it too: {exec_refusal}");
            }
            Err(refusal)
        }
    }
}

/// Reads a config that is in no file.
pub fn parse(text: &str, role: Role) -> Result<Config, ConfigError> {
    let mut config = Config::default();
    config.add_file(text, Path::new("test.yaml"), role)?;
    Ok(config)
}

impl Config {
    /// Tells one version of the files from another. It is too short to confirm a guess at a secret in them.
    pub fn short_hash(&self) -> String {
        const DIGITS: usize = 4;
        head(&self.digest.short(), DIGITS).to_owned()
    }

    /// Adds the services in the text of a file.
    pub fn add_file(&mut self, text: &str, file: &Path, role: Role) -> Result<(), ConfigError> {
        // Reading a file drops its byte order mark, and reading a ConfigMap does not.
        let content = text.trim_start_matches('\u{feff}');
        self.digest = Digest::of_named([(content, self.digest)]);
        let mut warnings = Vec::new();
        let mut names_by_line = BTreeMap::new();
        for service in read_services(text, role, &mut warnings)? {
            names_by_line.insert(service.line, service.value.name.clone());
            self.claims
                .add(&service.value)
                .map_err(|conflict| service.error(conflict))?;
            self.services.push(Arc::new(service.value));
        }
        for warning in warnings {
            let above = names_by_line.range(..=warning.line).next_back();
            let warning = warning.in_file(file);
            if let Some((_, name)) = above.or(names_by_line.first_key_value()) {
                let of_service = self.warnings_by_service.entry(name.clone()).or_default();
                of_service.push(warning.clone());
            }
            self.warnings.push(warning);
        }
        Ok(())
    }
}

/// The services of one file, of which there is at least one.
fn read_services(
    text: &str,
    role: Role,
    warnings: &mut Vec<ConfigError>,
) -> Result<Vec<At<Service>>, ConfigError> {
    let mut services = Vec::new();
    for document in read_documents(text, warnings)? {
        match document.value {
            Shape::Map(spec) => services.push(read_service(*spec, document.line, role, warnings)?),
            Shape::List(entries) => services.extend(legacy::services(&entries, warnings)),
            Shape::Scalar(_) => {
                return Err(document.error("expected a service, starting with `service: NAME`"));
            }
        }
    }
    if services.is_empty() {
        let mut error = warnings
            .pop()
            .unwrap_or_else(|| ConfigError::without_line("the list is empty"));
        error.message += ", so the file has no service; \
            write each service as a document of its own, starting with `service: NAME`";
        return Err(error);
    }
    Ok(services)
}

fn read_service(
    spec: spec::Service,
    first_line: usize,
    role: Role,
    warnings: &mut Vec<ConfigError>,
) -> Result<At<Service>, ConfigError> {
    // What comes from a recipe is on line 1. The line to show for it is the first of the document that names it.
    let within_document = |mut error: ConfigError| {
        error.line = error.line.max(first_line);
        error
    };
    let spec = recipe::expand(spec, role)?;
    if !spec.service.is_given() {
        return Err(ConfigError::on_line(
            first_line,
            "missing field `service`; start with `service: NAME` or `recipe: NAME`",
        ));
    }
    let mut own_warnings = Vec::new();
    let service = validate::service(&spec, role, &mut own_warnings).map_err(within_document)?;
    warnings.extend(own_warnings.into_iter().map(within_document));
    Ok(At {
        value: service,
        line: spec.service.line.max(first_line),
    })
}

fn read_documents(
    text: &str,
    warnings: &mut Vec<ConfigError>,
) -> Result<Vec<Document>, ConfigError> {
    let error = match yaml::documents(text, |_| {}) {
        Ok(documents) => return Ok(documents),
        Err(error) => error,
    };
    // devopsext/configurator lets the last of two equal keys win, so in its form they are only a warning.
    let lenient = yaml::documents(text, |options| {
        options.duplicate_keys = DuplicateKeyPolicy::LastWins
    });
    match lenient {
        Ok(documents) if documents.iter().all(is_legacy) => {
            warnings.push(error);
            Ok(documents)
        }
        _ => Err(explain_bare_process(error, text)),
    }
}

/// `process: nginx` could mean a name, a regex or a command line, so it is not taken for any.
fn explain_bare_process(mut error: ConfigError, text: &str) -> ConfigError {
    let line = text.lines().nth(error.line.saturating_sub(1));
    let value = line.and_then(|line| line.strip_prefix("process:"));
    let word = value.and_then(|value| value.split_whitespace().next());
    let name = word.unwrap_or_default().trim_matches(['"', '\'', '^', '$']);
    if is_plain(name) {
        let name = head(name, MAX_SHOWN_NAME_BYTES)
            .replace('.', r"\.")
            .replace('+', r"\+");
        error.message = format!(
            "`process` takes regexes under `name`, `cmdline` or `parent`; write process: {{name: '^{name}$'}}"
        );
    }
    error
}

fn is_legacy(document: &Document) -> bool {
    matches!(document.value, Shape::List(_))
}
