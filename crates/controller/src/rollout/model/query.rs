//! A health query: its text for some pods, and what its answer means.

use configurator_api::rollout::HealthQuery;
use configurator_util::text::quoted;

use super::matchers;

/// Stands for the pods while a query is checked.
const PODS_MARK: &str = "{{ pods }}";

/// A checked [`HealthQuery`].
#[derive(Clone, Debug)]
pub struct Query {
    pub name: String,
    template: String,
    min: f64,
    max: f64,
}

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("unknown placeholder {}; write {{{{ pods }}}} or {{{{ namespace }}}}", quoted(.0))]
    UnknownPlaceholder(String),
    #[error("a {{{{ is not closed")]
    Unclosed,
    #[error("{{{{ pods }}}} is a regex, so it matches no pod after = or !=; write =~ or !~")]
    PodsAsText,
    #[error("{} has a dashboard's variable, which nothing fills in here; write its value, {{{{ pods }}}} or {{{{ namespace }}}}, or [$] in a regex for a dollar sign", quoted(.0))]
    DashboardVariable(String),
    #[error("min is above max")]
    EmptyRange,
}

/// The value of each series, or why Prometheus gave none.
pub type Answer = Result<Vec<f64>, String>;

impl Query {
    pub fn new(spec: &HealthQuery) -> Result<Self, QueryError> {
        let min = spec.min.unwrap_or(f64::NEG_INFINITY);
        let max = spec.max.unwrap_or(f64::INFINITY);
        if min > max {
            return Err(QueryError::EmptyRange);
        }
        check_matchers(&fill(&spec.query, "", PODS_MARK)?)?;
        Ok(Self {
            name: spec.name.clone(),
            template: spec.query.clone(),
            min,
            max,
        })
    }

    pub fn render(&self, namespace: &str, pods: &[&str]) -> String {
        // `new` has checked the placeholders.
        fill(&self.template, namespace, &regex_for(pods)).unwrap_or_default()
    }

    /// The value that is nearest to a bound, or furthest beyond one. It passes over NaN.
    pub fn worst(&self, values: &[f64]) -> Option<f64> {
        let numbers = values.iter().copied().filter(|value| !value.is_nan());
        let lowest = numbers.clone().reduce(f64::min)?;
        let highest = numbers.reduce(f64::max)?;
        if lowest < self.min || lowest - self.min < self.max - highest {
            Some(lowest)
        } else {
            Some(highest)
        }
    }

    /// The first value that is no number, as a division by zero gives it. It shows nothing of its series.
    pub fn first_gap(values: &[f64]) -> Option<f64> {
        values.iter().copied().find(|value| !value.is_finite())
    }

    /// The evidence, if the value is out of bounds.
    pub fn breach(&self, value: f64) -> Option<String> {
        let Self { name, min, max, .. } = self;
        if value > *max {
            Some(format!(
                "the query {name} is {value}, above its max of {max}"
            ))
        } else if value < *min {
            Some(format!(
                "the query {name} is {value}, below its min of {min}"
            ))
        } else {
            None
        }
    }
}

/// Refuses a matcher that Prometheus takes, and that selects nothing. With `or vector(0)`, it would pass every step.
fn check_matchers(query: &str) -> Result<(), QueryError> {
    for matcher in matchers::in_query(query) {
        if !matcher.is_regex && matcher.value.contains(PODS_MARK) {
            return Err(QueryError::PodsAsText);
        }
        if matcher.has_dashboard_variable() {
            return Err(QueryError::DashboardVariable(matcher.value.to_owned()));
        }
    }
    Ok(())
}

fn fill(mut template: &str, namespace: &str, pods: &str) -> Result<String, QueryError> {
    let mut text = String::new();
    while let Some((before, rest)) = template.split_once("{{") {
        let (name, after) = rest.split_once("}}").ok_or(QueryError::Unclosed)?;
        text += before;
        text += match name.trim() {
            "pods" => pods,
            "namespace" => namespace,
            other => return Err(QueryError::UnknownPlaceholder(other.to_owned())),
        };
        template = after;
    }
    Ok(text + template)
}

/// Of what a pod's name may hold, only the dot is special in a regex or a string. `[.]` means a dot between any of
/// PromQL's three kinds of quotes, where `\.` does not.
fn regex_for(pods: &[&str]) -> String {
    format!("({})", pods.join("|").replace('.', "[.]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(text: &str, min: Option<f64>, max: Option<f64>) -> Result<Query, QueryError> {
        Query::new(&HealthQuery {
            name: "errors".into(),
            query: text.into(),
            min,
            max,
        })
    }

    #[test]
    fn placeholders_are_filled_and_checked() {
        let text = r#"up{namespace="{{namespace}}",instance=~"{{ pods }}:.*"}"#;
        let rendered = query(text, None, None)
            .unwrap()
            .render("shop", &["a.b", "c"]);
        assert_eq!(rendered, r#"up{namespace="shop",instance=~"(a[.]b|c):.*"}"#);

        let error = query("{{ pod }}", None, None).unwrap_err().to_string();
        assert!(
            error.ends_with("write {{ pods }} or {{ namespace }}"),
            "{error}"
        );
        assert!(query("{{ pods", None, None).is_err());
        assert!(query("up", Some(2.0), Some(1.0)).is_err());
    }

    #[test]
    fn matchers_that_can_select_nothing_are_refused() {
        let refused = [
            (r#"errors{pod="{{ pods }}"} or vector(0)"#, "write =~"),
            (r#"errors{job="a", pod != '{{pods}}'}"#, "write =~"),
            (r#"errors{namespace="$namespace"}"#, "$namespace"),
            (r#"errors{pod=~`web-${pod:regex}.*`}"#, "${pod:regex}"),
            ("# the pod's errors\nerrors{pod=~'$pod'}", "$pod"),
        ];
        for (text, words) in refused {
            let error = query(text, None, None).unwrap_err().to_string();
            assert!(error.contains(words), "{text}: {error}");
        }
        for text in [
            r#"errors{pod=~"{{ pods }}", pod!~"{{ pods }}-old", namespace="{{ namespace }}"}"#,
            r#"errors{path=~"^/a$|^/b$", class="Outer$Inner", topic=~"[$]SYS", b=~"\\$SYS"}"#,
            r#"label_replace(errors{a="\"="}, "to", "$name", "from", "(?P<name>.*)")"#,
            "errors # {pod='$pod'}",
        ] {
            assert!(query(text, None, None).is_ok(), "{text}");
        }
    }

    #[test]
    fn any_series_out_of_bounds_is_a_breach() {
        const INF: f64 = f64::INFINITY;
        let values = [-INF, -1.0, 0.0, 0.5, 1.0, 2.0, INF, f64::NAN];
        for (min, max) in [(Some(0.0), None), (None, Some(1.0)), (Some(0.0), Some(1.0))] {
            let query = query("up", min, max).unwrap();
            for pair in values.iter().flat_map(|&a| values.map(|b| [a, b])) {
                let is_breach = |value| query.breach(value).is_some();
                let expected = pair.into_iter().any(is_breach);
                assert_eq!(
                    query.worst(&pair).is_some_and(is_breach),
                    expected,
                    "{pair:?}"
                );
            }
            assert_eq!(query.worst(&[f64::NAN]), None);
        }
    }
}
