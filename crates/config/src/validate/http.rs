//! Checks an `http` action.

use ::http::{HeaderName, Method};
use configurator_util::yaml::ConfigError;

use super::{
    context::Context,
    keys::{forbid, optional},
};
use crate::{
    action::Form,
    http::{BasicAuth, Http, is_authorization},
    shape::Text,
    spec,
    template::{Place, Template},
};

impl Context<'_> {
    pub(super) fn http(&self, spec: &spec::Http) -> Result<Form, ConfigError> {
        let url = spec.url.as_str().to_ascii_lowercase();
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(spec
                .url
                .error("the url must start with http:// or https://"));
        }
        let insecure = spec.insecure.unwrap_or(false);
        if insecure {
            forbid(
                "ca",
                &spec.ca,
                "would not be checked beside `insecure: true`; keep one of the two",
            )?;
        }
        Ok(Form::Http(Box::new(Http {
            method: method(spec)?,
            url: self.template(&spec.url, Place::Url)?,
            headers: self.headers(spec)?,
            body: optional(&spec.body, |body| self.template(body, Place::Word))?,
            status: expected_statuses(spec)?,
            ca: spec.ca.as_ref().map(|path| path.as_str().into()),
            insecure,
            basic_auth: self.basic_auth(spec)?,
        })))
    }

    fn headers(&self, spec: &spec::Http) -> Result<Vec<(String, Template)>, ConfigError> {
        let mut headers = Vec::new();
        for (name, text) in spec.headers.iter().flatten() {
            if name.parse::<HeaderName>().is_err() {
                return Err(text.error(format!("`{name}` cannot be the name of a header")));
            }
            let template =
                self.secret_template(text, Place::Header, &format!("the header {name}"))?;
            headers.push((name.clone(), template));
        }
        Ok(headers)
    }

    fn basic_auth(&self, spec: &spec::Http) -> Result<Option<BasicAuth>, ConfigError> {
        if spec.user.is_none() && spec.password.is_none() {
            return Ok(None);
        }
        if spec
            .headers
            .iter()
            .flatten()
            .any(|(name, _)| is_authorization(name))
        {
            let reason = "would not be sent beside an Authorization header; keep one of the two";
            forbid("user", &spec.user, reason)?;
            forbid("password", &spec.password, reason)?;
        }
        Ok(Some(BasicAuth {
            user: self.credential(&spec.user, "`user`")?,
            password: self.credential(&spec.password, "`password`")?,
        }))
    }

    fn credential(&self, text: &Option<Text>, key: &str) -> Result<Template, ConfigError> {
        match text {
            Some(text) => self.secret_template(text, Place::Word, key),
            None => Ok(Template::verbatim("")),
        }
    }
}

fn method(spec: &spec::Http) -> Result<String, ConfigError> {
    match &spec.method {
        Some(text) if text.as_str().parse::<Method>().is_err() => {
            Err(text.error("bad HTTP method"))
        }
        Some(text) => Ok(text.as_str().to_uppercase()),
        None if spec.body.is_some() => Ok(Method::POST.to_string()),
        None => Ok(Method::GET.to_string()),
    }
}

fn expected_statuses(spec: &spec::Http) -> Result<Vec<u16>, ConfigError> {
    let Some(list) = &spec.status else {
        return Ok(Vec::new());
    };
    let mut statuses = Vec::new();
    for text in list.items() {
        match text.0.parse() {
            Ok(status @ 100..=599) => statuses.push(status),
            _ => return Err(list.error("a status must be from 100 to 599")),
        }
    }
    Ok(statuses)
}
