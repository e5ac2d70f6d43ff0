//! The request of an `http` action, and its credentials.

use std::path::PathBuf;

use configurator_util::url::{basic_authorization, parse_http_url, take_credentials};
use serde::{Deserialize, Serialize};

use crate::template::{Template, TemplateError, Variables};

const AUTHORIZATION: &str = "Authorization";

/// Once it is rendered, its credentials are in `headers` and nowhere else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Http<Text = Template> {
    pub method: String,
    pub url: Text,
    pub headers: Vec<(String, Text)>,
    pub body: Option<Text>,
    /// Empty for any 2xx.
    pub status: Vec<u16>,
    pub ca: Option<PathBuf>,
    pub insecure: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basic_auth: Option<BasicAuth>,
}

/// The keys `user` and `password`. One that is left out is empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BasicAuth {
    pub user: Template,
    pub password: Template,
}

impl Http {
    /// As with curl, an `Authorization` header wins over `user` and `password`, and those win over the URL's.
    pub(super) fn render(&self, variables: &impl Variables) -> Result<Http<String>, TemplateError> {
        let (url, url_credentials) = split_credentials(self.render_url(variables)?);
        let credentials = match &self.basic_auth {
            Some(basic_auth) => Some(basic_auth.render(variables)?),
            None => url_credentials,
        };
        let mut headers = self.render_headers(variables)?;
        if let Some(credentials) = credentials
            && !headers.iter().any(|(name, _)| is_authorization(name))
        {
            headers.push((AUTHORIZATION.to_owned(), basic_authorization(&credentials)));
        }
        let body = self.body.as_ref().map(|body| body.render(variables));
        Ok(Http {
            method: self.method.clone(),
            url,
            headers,
            body: body.transpose()?,
            status: self.status.clone(),
            ca: self.ca.clone(),
            insecure: self.insecure,
            basic_auth: None,
        })
    }

    /// No value can be `..`, but one can complete it with the text around it, as an empty one does in `..{{ value }}`.
    fn render_url(&self, variables: &impl Variables) -> Result<String, TemplateError> {
        let url = self.url.render(variables)?;
        if count_dot_segments(&url) > count_dot_segments(self.url.source()) {
            return Err(TemplateError::unsafe_value(
                "a value makes a part of the URL's path `.` or `..`",
            ));
        }
        Ok(url)
    }

    fn render_headers(
        &self,
        variables: &impl Variables,
    ) -> Result<Vec<(String, String)>, TemplateError> {
        let mut headers = Vec::new();
        for (name, template) in &self.headers {
            // Any header may carry a token, and nothing tells which do.
            let value = template
                .render(variables)
                .map_err(|error| error.without_text(&format!("the header {name}")))?;
            headers.push((name.clone(), value));
        }
        Ok(headers)
    }

    pub(super) fn templates(&self) -> Vec<&Template> {
        let mut templates = vec![&self.url];
        templates.extend(self.headers.iter().map(|(_, value)| value));
        templates.extend(&self.body);
        if let Some(BasicAuth { user, password }) = &self.basic_auth {
            templates.extend([user, password]);
        }
        templates
    }
}

impl BasicAuth {
    fn render(&self, variables: &impl Variables) -> Result<Vec<u8>, TemplateError> {
        let user = self
            .user
            .render(variables)
            .map_err(|error| error.without_text("`user`"))?;
        let password = self
            .password
            .render(variables)
            .map_err(|error| error.without_text("`password`"))?;
        // curl's `--user` takes both in one text.
        if password.is_empty() && user.contains(':') {
            return Ok(user.into());
        }
        Ok(format!("{user}:{password}").into())
    }
}

pub(super) fn is_authorization(header: &str) -> bool {
    header.eq_ignore_ascii_case(AUTHORIZATION)
}

/// The parts of the path that are read as steps along it, whether or not their dots are encoded.
fn count_dot_segments(url: &str) -> usize {
    let path = url.trim().split(['?', '#']).next().unwrap_or_default();
    let path = path.to_ascii_lowercase().replace("%2e", ".");
    let segments = path.split('/');
    segments.filter(|&part| part == "." || part == "..").count()
}

/// Takes `user:password@` out of a URL. One that is not valid stays as it is, and is refused when it is to be sent.
fn split_credentials(text: String) -> (String, Option<Vec<u8>>) {
    if let Ok(mut url) = parse_http_url(&text)
        && let Some(credentials) = take_credentials(&mut url)
    {
        return (url.into(), Some(credentials));
    }
    (text, None)
}
