//! Situations, and what is planned in each. `tests/model` puts whole histories through the core.

mod budget;
mod convergence;
mod crashes;
mod edit_cache;
mod edits;
mod files;
mod journal;
mod large_folders;
mod max_ttl;
mod offer;
mod owner_files;
mod parameters;
mod readings;
mod reapply;
mod retries;
mod scenario;
mod shared_folders;

use std::{sync::Arc, time::Duration};

use configurator_config::{Pod, Process};
use scenario::Scenario;
use serde_json::{Value, json};

use crate::*;

const CONFIG: &str = "
service: app
process: {name: app}
parameters:
  trace: {enable: trace on, disable: trace off}
  cache: {enable: cache on, disable: cache off, default: true, reload: flush}
  level: {type: string, default: warn, set: 'level {{ value }}'}
  size: {type: integer, get: get size, set: 'size {{ value }}', reload: false}
  tag.*: {type: string, pattern: '.*', set: 'tag {{ key }} {{ value }}', unset: 'untag {{ key }}', reload: false, reapply: reload}
reload: reload";
