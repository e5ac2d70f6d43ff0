//! Turns a value as people write it into the one spelling that its parameter takes, such as `true` into `ON`.
//!
//! Programs take many spellings, and so advice is written in all of them. The Generic gets the listed one, which a
//! sidecar of any version accepts.

use configurator_api::{Range, Scalar, parameter::Domain, spelling::as_switch};

use super::command::Set;

impl Set {
    pub async fn respell_values(&mut self) {
        self.load_catalogs().await;
        let request = &mut self.request;
        let pods = self.connected.live.selected_pods(&request.pods);
        for (name, value) in &mut request.parameters {
            let mut reports = pods.iter().filter_map(|pod| pod.service(&request.service));
            // If the pods disagree, the check of each pod refuses the value.
            if let Some(schema) = reports.find_map(|report| report.find_schema(name))
                && let Some(text) = respelt(&schema.domain, &value.to_string())
            {
                *value = Scalar::Text(text);
            }
        }
    }
}

/// `None` if the domain takes the text as it is, or has no one value that it can mean.
fn respelt(domain: &Domain, text: &str) -> Option<String> {
    let is_accepted = |text: &str| domain.accept(&Scalar::Text(text.to_owned())).is_ok();
    if is_accepted(text) {
        return None;
    }
    let respelt = match domain {
        Domain::Enum { values } => in_listed_case(values, text)
            .or_else(|| position_of_switch(values, text))?
            .clone(),
        Domain::String { range, .. } => with_listed_unit(range.as_ref()?, text)?,
        Domain::Boolean | Domain::Integer { .. } => return None,
    };
    // A refusal is to quote what was typed.
    is_accepted(&respelt).then_some(respelt)
}

fn in_listed_case<'a>(words: &'a [String], text: &str) -> Option<&'a String> {
    let mut matching = words.iter().filter(|word| word.eq_ignore_ascii_case(text));
    let first = matching.next()?;
    matching.next().is_none().then_some(first)
}

/// With a third choice, `1` need not mean on.
fn position_of_switch<'a>(choices: &'a [String], text: &str) -> Option<&'a String> {
    let [first, second] = choices else {
        return None;
    };
    let first_is_on = as_switch(first)?;
    if as_switch(second)? == first_is_on {
        return None;
    }
    let is_first = as_switch(text)? == first_is_on;
    Some(if is_first { first } else { second })
}

fn with_listed_unit(range: &Range, text: &str) -> Option<String> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = in_listed_case(&range.suffixes, &text[number.len()..])?;
    Some(format!("{}{unit}", number.trim_end()))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_a_value_with_one_meaning_is_respelt() {
        let choices = |values: &[&str]| json!({"type": "enum", "values": values});
        let range = json!({"max": 2048, "unit": "MB", "suffixes": ["MB", "GB"]});
        let size = json!({"type": "string", "range": range});
        let table = [
            (choices(&["ON", "OFF"]), "on", Some("ON")),
            (choices(&["ON", "OFF"]), "0", Some("OFF")),
            (choices(&["no", "yes"]), "True", Some("yes")),
            (choices(&["ON", "OFF"]), "ON", None),
            (choices(&["ON", "OFF"]), "2", None),
            (choices(&["OFF", "DEMAND", "ON"]), "1", None),
            (choices(&["debug", "off"]), "no", None),
            (choices(&["text", "json"]), "JSON", Some("json")),
            (choices(&["kb", "KB"]), "Kb", None),
            (size.clone(), "1gb", Some("1GB")),
            (size.clone(), "64 MB", Some("64MB")),
            (size.clone(), "3gb", None),
            (size, "1G", None),
            (json!({"type": "string", "pattern": "on"}), "ON", None),
        ];
        for (domain, typed, expected) in table {
            let domain = from_value(domain).unwrap();
            assert_eq!(respelt(&domain, typed).as_deref(), expected, "{typed}");
        }
    }
}
