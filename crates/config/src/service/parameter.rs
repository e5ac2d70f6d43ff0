//! A parameter of a service, and how it is set. The journal stores it too.

use std::sync::Arc;

use configurator_api::{ParameterSchema, Scalar, parameter::ValueError};
use serde::{Deserialize, Serialize};

use crate::{action::Action, key_edit::KeyEdit};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    #[serde(rename = "offer")]
    pub schema: ParameterSchema,
    pub control: Control,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<KeyEdit>,
    /// Prints the value that the program uses. See [`Self::reader`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective: Option<Arc<Action>>,
    pub reload: Hook,
    pub verify: Hook,
    pub reapply: Reapply,
    /// Whether the program may save the value, though a restart usually loses it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lasting: bool,
    /// Of a family: the full names of members that are read even while they are not set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<String>,
    /// Whether it stands for a setting that the program has listed, and is not declared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_offered: bool,
}

/// How a parameter is turned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Control {
    /// With no action: through the templates that name it, or its `edit`.
    Templates,
    /// Only the legacy form can leave one out.
    Switch {
        enable: Option<Arc<Action>>,
        disable: Option<Arc<Action>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        get: Option<Arc<Action>>,
    },
    Setter {
        set: Arc<Action>,
        get: Option<Arc<Action>>,
        unset: Option<Arc<Action>>,
    },
}

/// A parameter's `reload` or `verify`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Hook {
    Service,
    Own(Arc<Action>),
    Nothing,
}

/// When to run a parameter's action again with the same value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Reapply {
    /// After the process restarts.
    Restart,
    /// After the process restarts, and after each reload by the sidecar.
    Reload,
    Never,
}

impl Parameter {
    /// The actions that it defines itself.
    pub fn actions(&self) -> impl Iterator<Item = &Arc<Action>> {
        let controls = match &self.control {
            Control::Templates => [None, None],
            Control::Switch {
                enable, disable, ..
            } => [enable.as_ref(), disable.as_ref()],
            Control::Setter { set, unset, .. } => [Some(set), unset.as_ref()],
        };
        let readers = [self.get(), self.effective.as_ref()];
        let hooks = [self.reload.resolve(None), self.verify.resolve(None)];
        controls.into_iter().chain(readers).chain(hooks).flatten()
    }

    /// The action that prints what an undo restores.
    pub fn get(&self) -> Option<&Arc<Action>> {
        match &self.control {
            Control::Templates => None,
            Control::Switch { get, .. } | Control::Setter { get, .. } => get.as_ref(),
        }
    }

    /// The action that prints the value which the running program uses.
    pub fn reader(&self) -> Option<&Arc<Action>> {
        self.effective.as_ref().or(self.get())
    }

    /// What its actions see as `key`: that of a family's member, or the name of an offered setting.
    pub fn key_of<'a>(&self, name: &'a str) -> Option<&'a str> {
        if self.is_offered {
            return Some(name);
        }
        self.schema.key_of(name)
    }

    /// The key that it edits, under this name of it or of a member of its family.
    pub fn key_edit(&self, name: &str) -> Option<KeyEdit> {
        let member = self.schema.key_of(name).unwrap_or_default();
        Some(self.edit.as_ref()?.for_member(member))
    }

    /// Whether it can go back without knowing the value that it had.
    pub fn has_fixed_way_back(&self) -> bool {
        self.schema.default.is_some()
            || matches!(self.control, Control::Setter { unset: Some(_), .. })
    }

    /// Whether its original comes from `get`, and its value is taken to survive a restart.
    pub fn may_outlive_process(&self) -> bool {
        self.survives_restart() && self.get().is_some()
    }

    pub(super) fn survives_restart(&self) -> bool {
        self.lasting || self.reapply == Reapply::Never
    }

    pub(super) fn accept(&self, value: &Scalar) -> Result<Scalar, ValueError> {
        let value = self.schema.domain.accept(value)?;
        match (&value, &self.control) {
            (Scalar::Boolean(true), Control::Switch { enable: None, .. }) => {
                Err(ValueError::NoCommand("enableCommand"))
            }
            (Scalar::Boolean(false), Control::Switch { disable: None, .. }) => {
                Err(ValueError::NoCommand("disableCommand"))
            }
            _ => Ok(value),
        }
    }
}

impl Hook {
    /// The action that it stands for, given the service's.
    pub fn resolve<'a>(&'a self, service: Option<&'a Arc<Action>>) -> Option<&'a Arc<Action>> {
        match self {
            Self::Service => service,
            Self::Own(action) => Some(action),
            Self::Nothing => None,
        }
    }
}
