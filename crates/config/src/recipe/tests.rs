//! What a config that names a recipe comes to.

use std::{collections::BTreeSet, fs, path::Path, sync::Arc};

use configurator_api::Scalar;

use super::{
    RECIPES, Recipe,
    setting::{Syntax, Target},
};
use crate::{Role, Service, formats::Format, parse};

fn service(text: &str) -> Arc<Service> {
    let mut config = parse(text, Role::Sidecar).unwrap_or_else(|error| panic!("{text}: {error:?}"));
    assert_eq!(config.warnings, [], "{text}");
    config.services.remove(0)
}

fn with_setting(recipe: &Recipe, name: &str, value: &str) -> String {
    let value = serde_json::to_string(value).unwrap();
    format!("recipe: {}\nwith:\n  {name}: {value}", recipe.name)
}

fn as_json(service: &Service) -> String {
    serde_json::to_string(service).unwrap()
}

fn accepts(service: &Service, name: &str, value: &str) -> bool {
    service.accept(name, &Scalar::Text(value.into())).is_ok()
}

#[test]
fn each_file_under_config_is_a_recipe() {
    let folder = configurator_util::testing::repository_path("config");
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        files.extend(name.strip_suffix(".yaml").map(str::to_owned));
    }
    let names = RECIPES.iter().map(|recipe| recipe.name);
    assert_eq!(Vec::from_iter(names), Vec::from_iter(&files));
}

#[test]
fn password_env_also_reaches_the_programs_own_client() {
    let table = [
        ("mysql", "MYSQL_PWD"),
        ("pgbouncer", "PGPASSWORD"),
        ("postgresql", "PGPASSWORD"),
        ("redis", "REDISCLI_AUTH"),
    ];
    for (recipe, variable) in table {
        let service = service(&format!("recipe: {recipe}\nwith: {{password_env: LOGIN}}"));
        for wanted in ["WITH_PASSWORD", variable] {
            let (_, template) = service
                .env
                .iter()
                .find(|(name, _)| *name == wanted)
                .unwrap();
            assert_eq!(template.source(), r#"{{ env["LOGIN"] }}"#);
        }
    }
}

#[test]
fn a_recipe_alone_is_the_same_service_as_its_file() {
    for recipe in RECIPES {
        let named = service(&format!("recipe: {}", recipe.name));
        assert_eq!(named, service(recipe.text), "{}", recipe.name);
        assert_eq!(named, service(&recipe.written_out()), "{}", recipe.name);
    }
}

#[test]
fn each_setting_has_the_default_that_it_states_and_takes_its_place() {
    for recipe in RECIPES {
        for setting in recipe.settings {
            if let Some(default) = setting.default_value() {
                let stated = service(&with_setting(recipe, setting.name, default));
                assert_eq!(stated, service(recipe.text), "{}", setting.name);
            }

            let value = match setting.syntax {
                Syntax::Port => "54321",
                Syntax::Path => "/some/where",
                Syntax::Boolean => "true",
                Syntax::Duration => "54h",
                Syntax::Name | Syntax::Variable | Syntax::Selector => "elsewhere",
            };
            let changed = as_json(&service(&with_setting(recipe, setting.name, value)));
            assert!(changed.contains(value), "{}: {changed}", setting.name);
            if let Target::Text(default) = setting.target {
                assert!(!changed.contains(default), "{}: {changed}", setting.name);
            }
        }
    }
}

#[test]
fn no_setting_takes_text_that_a_template_a_shell_or_a_url_would_read() {
    let values = [
        "/{{ 1 }}", "/$(id)", "/a b", "/a\nb: c", "/a'b", "/a\"b", "/a;b", "/a?b", "/a#b", "-x",
    ];
    for recipe in RECIPES {
        for setting in recipe.settings {
            for value in values {
                let config = with_setting(recipe, setting.name, value);
                let error = parse(&config, Role::Sidecar).expect_err(&config);
                assert_eq!(error.line, 3, "{config}");
                assert!(error.message.contains("must be"), "{error:?}");
            }
        }
    }
}

#[test]
fn one_setting_is_not_replaced_within_another() {
    let s6 = service("recipe: s6\nwith: {folder: /run/service/agent, service_folder: /other}");
    assert_eq!(
        s6.files[0].path.parent(),
        Some(Path::new("/run/service/agent"))
    );
}

#[test]
fn a_parameters_own_max_ttl_overrides_the_services() {
    for of_service in ["maxTTL: 1d", "with: {max_ttl: 1d}"] {
        let redis = service(&format!(
            "recipe: redis\n{of_service}\nparameters: {{maxmemory: {{maxTTL: none}}, slowlog_micros: {{maxTTL: 90m}}}}"
        ));
        let limit = |name| Some(redis.limit_of([name])?.max_ttl.to_string());
        assert_eq!(limit("maxmemory"), None);
        assert_eq!(limit("slowlog_micros").unwrap(), "1h30m");
        assert_eq!(limit("maxmemory_policy").unwrap(), "24h");
    }
}

#[test]
fn a_config_narrows_adds_and_removes_parameters() {
    let redis = service(
        "recipe: redis
service: cache
debounce: 2s
remove: [maxmemory_policy]
parameters:
  slowlog_micros: {min: 1000}
  maxmemory: {type: enum, values: [1gb, 2gb]}
  trace: {default: false, enable: 'true', disable: 'true'}",
    );

    assert_eq!(redis.name, "cache");
    assert_eq!(redis.debounce.as_secs(), 2);
    assert!(redis.process.is_some());
    assert!(accepts(&redis, "slowlog_micros", "1000"));
    assert!(!accepts(&redis, "slowlog_micros", "999"));
    assert!(accepts(&redis, "maxmemory", "2gb"));
    assert!(!accepts(&redis, "maxmemory", "3gb"));
    assert!(accepts(&redis, "trace", "true"));
    assert!(!accepts(&redis, "maxmemory_policy", "noeviction"));
}

#[test]
fn an_edit_takes_the_place_of_the_recipes_actions_and_the_reverse() {
    let redis = service(
        "recipe: redis\nparameters: {maxmemory: {edit: {path: /redis.conf, format: kv, key: maxmemory}}}",
    );
    assert_eq!(redis.parameter("maxmemory").unwrap().actions().count(), 0);

    let pgbouncer = service("recipe: pgbouncer\nparameters: {pool_mode: {set: a, unset: b}}");
    assert!(pgbouncer.parameter("pool_mode").unwrap().edit.is_none());
}

#[test]
fn a_reading_follows_the_recipes_get_and_goes_with_the_recipes_file() {
    let postgresql = service(
        r#"recipe: postgresql
parameters:
  jit: {type: string, get: eval "$FUNCTIONS"; get_setting, set: 'true'}
  work_mem: {get: echo 4MB}"#,
    );
    let effective = |name| &postgresql.parameter(name).unwrap().effective;
    assert!(effective("jit").is_some());
    assert_eq!(effective("jit"), effective("lock_timeout"));
    assert_eq!(*effective("work_mem"), None);

    let nginx = service(
        "recipe: nginx\nfiles: [{path: /run/configurator/http.conf, template: '{{ parameters.log_level }}'}]",
    );
    assert_eq!(nginx.parameter("log_level").unwrap().effective, None);
}

#[test]
fn any_parameter_can_be_removed() {
    for recipe in RECIPES {
        let whole = service(recipe.text);
        for parameter in &whole.parameters {
            let name = &parameter.schema.name;
            let rest = service(&format!("recipe: {}\nremove: ['{name}']", recipe.name));
            assert_eq!(rest.parameters.len(), whole.parameters.len() - 1);
        }
    }
}

#[test]
fn a_parameter_that_is_removed_and_defined_keeps_nothing_of_the_recipes() {
    let nginx =
        service("recipe: nginx\nremove: [rate_limit]\nparameters: {rate_limit: {type: integer}}");
    let rate_limit = nginx.parameter("rate_limit").unwrap();
    assert_eq!(rate_limit.schema.default, None);
    assert!(nginx.dependencies().reads_parameter("rate_limit"));
}

#[test]
fn a_file_of_the_config_takes_the_place_of_the_recipes_with_that_path() {
    let s6 = service(
        "recipe: s6
files:
  - {path: /run/configurator/env/LOG_LEVEL, template: '{{ parameters.log_level | upper }}'}
  - {path: /run/configurator/env/MORE, template: more}",
    );
    assert_eq!(s6.files.len(), 3);
    assert!(as_json(&s6).contains("upper"));
}

#[test]
fn a_source_keeps_the_keys_that_the_config_does_not_give() {
    let prometheus = service("recipe: prometheus\nsources: {rules: {namespaces: all}}");
    let whole = service(
        "service: s\nsources: {rules: {kind: ConfigMap, selector: prometheus_rule=1, namespaces: all}}",
    );
    assert_eq!(prometheus.sources, whole.sources);
}

#[test]
fn each_mistake_is_named_with_the_configs_own_line() {
    #[rustfmt::skip]
    let table = [
        ("recipe: ngnix", 3, "unknown recipe `ngnix`; did you mean `nginx`?"),
        ("recipe: redis\nwith:\n  prot: 1", 5, "the recipe `redis` has no setting `prot`; did you mean `port`?"),
        ("recipe: redis\nwith: {port: 65536}", 4, "`port` must be a port from 1 to 65535, not \"65536\""),
        ("recipe: redis\nremove:\n  - maxmemroy", 5, "has no parameter `maxmemroy`; did you mean `maxmemory`?"),
        ("recipe: redis\nparameters:\n  maxmemory:", 5, "write `remove: [maxmemory]`"),
        ("recipe: redis\nparameters:\n  maxmemory:\n    max: 3", 6, "`max` needs `type: integer`"),
        ("recipe: redis\nparameters:\n  maxmemroy: {default: true}", 5, "would do nothing"),
        ("recipe: nginx\nparameters:\n  rate_limit: {min: 1}", 5, "the default"),
        ("recipe: nginx\nremove: [rate_limit]\ncheck: echo {{ parameters.rate_limit }}", 5, "unknown name"),
        ("recipe: nginx\nparameters:\n  rate_limit: {min: 0, max: -1}", 5, "min is greater than max"),
        ("recipe: zap", 3, "the service `zap` is defined twice"),
        ("service: s\nwith: {port: 1}", 4, "`with` needs a `recipe`"),
        ("service: s\nremove: [a]", 4, "`remove` needs a `recipe`"),
        ("timeout: 1s", 3, "missing field `service`"),
    ];
    for (document, line, words) in table {
        let error = parse(&format!("recipe: zap\n---\n{document}"), Role::Sidecar).unwrap_err();
        assert!(error.message.contains(words), "{document}: {error:?}");
        assert_eq!(error.line, line, "{document}: {error:?}");
    }
}

#[test]
fn a_password_in_place_of_its_variable_is_not_shown() {
    let error = parse(
        "recipe: redis\nwith: {password_env: hunter-2}",
        Role::Sidecar,
    )
    .unwrap_err();
    assert_eq!(
        error.message,
        "`password_env` must be the name of an environment variable"
    );
}

#[test]
fn an_edit_with_plain_ini_gets_the_format_that_the_recipe_names_for_its_file() {
    let service = service(
        "recipe: pgbouncer
parameters:
  verbose: {type: integer, edit: {path: /etc/pgbouncer/pgbouncer.ini, format: ini, key: pgbouncer.verbose}}",
    );
    let edit = service.parameter("verbose").unwrap().key_edit("verbose");
    assert_eq!(edit.unwrap().format, Format::Pgbouncer);
}
