//! Which values stay out of readings. Everyone who may view a report would see them, and nobody has set them.

use configurator_api::{Scalar, parameter::Domain};
use configurator_config::{Parameter, Service};
use configurator_util::secret::is_secret_name;

use crate::{Reason, reason::Explanation};

/// Takes the secrets that the sidecar knows out of a text.
pub type Redact<'a> = &'a dyn Fn(&str) -> String;

/// Why nothing that is read for the parameter may be shown, if that is so.
pub(super) fn why_secret(
    name: &str,
    parameter: &Parameter,
    service: &Service,
) -> Option<Explanation> {
    if service.has_secret_source() {
        return Some(Reason::Withheld.because("withheld, since the service has a Secret source"));
    }
    let edit = parameter.key_edit(name);
    let is_secret =
        sounds_secret(name) || edit.is_some_and(|edit| sounds_secret(&edit.key.join(".")));
    is_secret.then(|| Reason::Withheld.because("withheld, since its name is that of a secret"))
}

/// The same for one value. A number or a choice is no secret whatever its name, as for `password_encryption`.
pub(super) fn why_withheld(
    value: &str,
    name: &str,
    parameter: &Parameter,
    service: &Service,
) -> Option<Explanation> {
    let is_text = parameter.schema.domain.is_text();
    let is_harmless = !is_text && (value.is_empty() || is_offered(value, parameter));
    if is_harmless && !service.has_secret_source() {
        return None;
    }
    why_secret(name, parameter, service)
}

/// Whether a part of the value is a secret that the sidecar knows. The choices of an enum are in every report anyway.
pub(super) fn holds_secret(value: &str, parameter: &Parameter, redact: Redact) -> bool {
    let lists_values = matches!(
        parameter.schema.domain,
        Domain::Boolean | Domain::Enum { .. }
    );
    let is_public = lists_values && is_offered(value, parameter);
    !is_public && redact(value) != value
}

fn is_offered(value: &str, parameter: &Parameter) -> bool {
    let value = Scalar::Text(value.to_owned());
    parameter.schema.domain.accept(&value).is_ok()
}

/// Any word counts, as in `password.ann` and `secret_key_base`. But many harmless names start with `auth`.
fn sounds_secret(name: &str) -> bool {
    let mut words = name.split(|letter: char| !letter.is_alphanumeric());
    is_secret_name(name) || words.any(|word| word != "auth" && is_secret_name(word))
}
