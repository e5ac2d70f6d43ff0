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
        let mut matched_keys = BTreeSet::new();
        let expressions = selector.0.iter().map(|expression| match expression {
            // `matchLabels` holds one value for a key, so kube would drop one of two.
            Expression::Equal(key, value) if !matched_keys.insert(key) => {
                Expression::In(key.clone(), [value.clone()].into())
            }
            _ => expression.clone(),
        });
        let mut object = Self::from(kube_core::Selector::from_iter(expressions));
        // The CRD refuses a selector with neither field, so "all pods" is `matchLabels: {}`.
        if selector.selects_all() {
            object.match_labels = Some(Labels::new());
        }
        object
    }
}
