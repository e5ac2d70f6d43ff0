//! The service config: which parameters exist and how each is changed. Both file forms become one [`Service`].
//!
//! `spec` is the config as it is written, and `validate` turns that into a `Service`. `template` renders values within
//! limits, `recipe` holds the configs that are built in, `settings` offers what a program lists, and `formats` edits one key in a file.

mod action;
mod attached;
mod claims;
mod dependencies;
pub mod formats;
mod functions;
mod http;
mod key_edit;
mod legacy;
mod load;
mod recipe;
#[cfg(test)]
mod schema;
mod scope;
mod service;
mod settings;
mod shape;
mod signal;
mod spec;
mod template;
#[cfg(test)]
mod tests;
mod validate;

pub use action::{Action, Call, Form};
pub use attached::{FileAccess, check_for_agent};
pub use http::Http;
pub use key_edit::KeyEdit;
pub use load::{Config, load, load_for_either_role, parse};
pub use recipe::{RECIPES, Recipe, Setting};
pub use scope::{Env, EnvError, Peer, Pod, Process, Scope, Subject};
pub use service::{
    Absence, Body, Control, DriftAction, DriftPolicy, File, FileOwner, Hook, Matcher, Namespaces,
    Origin, Parameter, Reapply, Search, Service, Source, Which,
};
pub use settings::{Listing, Offering, SettingList, Settings, is_setting_pattern};
pub use signal::Signal;
pub use template::Template;
pub use validate::Role;
