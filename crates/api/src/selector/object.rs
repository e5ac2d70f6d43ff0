//! A selector as an object holds it: `matchLabels` and `matchExpressions`.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube_core::Expression;

use super::{Selector, SelectorError};
use crate::Labels;

impl TryFrom<LabelSelector> for Selector {
    type Error = SelectorError;

    fn try_from(selector: LabelSelector) -> Result<Self, SelectorError> {
        let mut expressions = Vec::new();
        for (key, value) in selector.match_labels.unwrap_or_default() {
            expressions.push(Expression::Equal(key, value));
        }
        for requirement in selector.match_expressions.unwrap_or_default() {
            expressions.push(to_expression(requirement)?);
        }
        Self::new(expressions)
    }
}

fn to_expression(requirement: LabelSelectorRequirement) -> Result<Expression, SelectorError> {
    let key = requirement.key;
    let operator = requirement.operator;
    let values = BTreeSet::from_iter(requirement.values.unwrap_or_default());
    match operator.as_str() {
        "In" | "NotIn" if values.is_empty() => Err(SelectorError::MissingValues { key, operator }),
        "Exists" | "DoesNotExist" if !values.is_empty() => {
            Err(SelectorError::UnexpectedValues { key, operator })
        }
        "In" => Ok(Expression::In(key, values)),
        "NotIn" => Ok(Expression::NotIn(key, values)),
        "Exists" => Ok(Expression::Exists(key)),
        "DoesNotExist" => Ok(Expression::DoesNotExist(key)),
        _ => Err(SelectorError::UnknownOperator(operator)),
    }
}

impl From<&Selector> for LabelSelector {
    fn from(selector: &Selector) -> Self {
        let mut labels = Labels::new();
        let mut requirements = Vec::new();
        for expression in &selector.0 {
            match expression {
                Expression::Equal(key, value) if !labels.contains_key(key) => {
                    labels.insert(key.clone(), value.clone());
                }
                _ => requirements.push(to_requirement(expression)),
            }
        }

        let mut object = Self::default();
        // The CRD refuses a selector with neither field, so "all pods" is `matchLabels: {}`.
        if !labels.is_empty() || requirements.is_empty() {
            object.match_labels = Some(labels);
        }
        if !requirements.is_empty() {
            object.match_expressions = Some(requirements);
        }
        object
    }
}

fn to_requirement(expression: &Expression) -> LabelSelectorRequirement {
    let (key, operator, values) = match expression {
        Expression::Equal(key, value) => (key, "In", Some(vec![value.clone()])),
        Expression::NotEqual(key, value) => (key, "NotIn", Some(vec![value.clone()])),
        Expression::In(key, values) => (key, "In", Some(values.iter().cloned().collect())),
        Expression::NotIn(key, values) => (key, "NotIn", Some(values.iter().cloned().collect())),
        Expression::Exists(key) => (key, "Exists", None),
        Expression::DoesNotExist(key) => (key, "DoesNotExist", None),
    };
    LabelSelectorRequirement {
        key: key.clone(),
        operator: operator.to_owned(),
        values,
    }
}
