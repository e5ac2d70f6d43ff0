//! What the two forms accept, what they refuse, and what templates make of values.

use std::sync::Arc;

use configurator_api::Scalar;
use configurator_util::{testing::seeded, yaml::ConfigError};
use proptest::prelude::*;
use strum::IntoEnumIterator;

use crate::{template::Place, *};

fn service(text: &str) -> Arc<Service> {
    parse(text, Role::Sidecar).unwrap().services.remove(0)
}

/// Parses a service named `s` that has these other keys, which start on line 2.
fn parse_keys(keys: &str) -> Result<Config, ConfigError> {
    parse(&format!("service: s\n{keys}\n"), Role::Sidecar)
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let table = [
        (
            "relaod: x",
            2,
            "unknown key `relaod`; did you mean `reload`?",
        ),
        ("check: a\ncheck: b", 3, "`check` is given twice"),
        ("process:\n  name: '('", 3, "bad regex `(`: unclosed group"),
        ("process: nginx", 2, "write process: {name: '^nginx$'}"),
        ("process: '^php8.2$'", 2, r"{name: '^php8\.2$'}"),
        ("process: {}", 2, "needs a name, cmdline or parent"),
        ("maxTTL: 30", 2, "bad maxTTL \"30\": write a number with"),
        ("parameters:\n  a: {maxTTL: 0s}", 3, "give 1s or more"),
        ("timeout: 30", 2, "such as 30s"),
        ("interpreter: sh '-c", 2, "bad interpreter"),
        ("reload: {signal: HUP}", 2, "the service has no process"),
        (
            "process: {name: x}\nreload: {signal: HOP}",
            3,
            "did you mean `HUP`?",
        ),
        ("reload: {restart: true}", 2, "configurator exec"),
        (
            "reload: {run: a, socket: {address: /s, send: b}}",
            2,
            "exactly one of",
        ),
        (
            "reload:\n  steps:\n    - a\n    - {rnu: b}",
            5,
            "did you mean `run`?",
        ),
        ("reload: []", 2, "the command is empty"),
        ("reload: [echo, {{ revision }}]", 2, "in quotes"),
        ("verify: {run: a, match: '({{ revision }}'}", 2, "bad regex"),
        (
            "verify: {http: {url: localhost}}",
            2,
            "must start with http://",
        ),
        (
            "verify: {http: {url: 'https://a', ca: b, insecure: true}}",
            2,
            "`ca` would not be checked",
        ),
        (
            "verify: {http: {url: 'http://a', user: b, headers: {authorization: c}}}",
            2,
            "`user` would not be sent",
        ),
        ("check: echo {{ value }}", 2, "unknown name `value` here"),
        ("check: echo {{ pod.nmae }}", 2, "did you mean `name`?"),
        ("check: echo {{ pod.name | lowre }}", 2, "lowre"),
        (
            "parameters:\n  a: {enable: x}",
            3,
            "`a` cannot be undone; add `disable`",
        ),
        (
            "parameters:\n  a: {type: string, set: x}",
            3,
            "add `get`, `default` or `unset`",
        ),
        ("parameters:\n  a: {set: x}", 3, "give a `type`"),
        (
            "parameters:\n  a: {type: intger}",
            3,
            "did you mean `integer`?",
        ),
        ("parameters:\n  a: {values: [x]}", 3, "needs `type: enum`"),
        (
            "parameters:\n  a: {type: integer, max: 3, default: 4}",
            3,
            "an integer of at most 3",
        ),
        ("parameters:\n  a: {type: integer}", 3, "would do nothing"),
        ("parameters:\n  a: {key: x}", 3, "only for a family"),
        (
            "files:\n- path: /f\n  template: |\n    ok\n    {{ parameters.x }}",
            6,
            "unknown name `parameters.x`",
        ),
        (
            "files:\n- path: /f\n  template: |\n    ok\n    {% if %}",
            6,
            "syntax error",
        ),
        (
            "parameters: {a.b: }\nfiles: [{path: /f, template: '{{ parameters.a.b }}'}]",
            3,
            "parameters[\"a.b\"]",
        ),
        ("files: [{path: /f, template: x, mode: rw}]", 2, "octal"),
        (
            "files: [{path: /f, template: x}, {path: /f/, template: y}]",
            1,
            "/f is written twice",
        ),
        (
            "files: [{path: /f, template: x}, {path: /f/g, template: y}]",
            1,
            "one is inside the other",
        ),
        ("files: [{path: /f, from: tls}]", 2, "unknown source `tls`"),
        (
            "sources: {a: {kind: Secret}}",
            2,
            "a `name` or a `selector`",
        ),
        (
            "sources: {a: {kind: Secret, name: b, namespaces: all}}",
            2,
            "only one",
        ),
        (
            "sources: {a: {kind: Secret, selector: 'a:b'}}",
            2,
            "is not a selector",
        ),
        (
            "sources: {a: {kind: Secret, selector: a, namespaces: [../x]}}",
            2,
            "not a valid Kubernetes name",
        ),
        ("---\nservice: s", 3, "defined twice"),
        ("parameters:\n\ta: {}", 3, "tab"),
        ("check:\u{a0}a\nreload: b", 2, "line 2 has a no-break space"),
    ];
    for (keys, line, words) in table {
        let error = parse_keys(keys).expect_err(keys);
        assert_eq!(error.line, line, "{keys}: {error:?}");
        assert!(error.message.contains(words), "{keys}: {error:?}");
    }
}

/// Fails unless the keys are accepted with one warning that has these words, or with none.
fn assert_warning(keys: &str, words: Option<&str>) {
    let warnings = parse_keys(keys).expect(keys).warnings;
    match (&warnings[..], words) {
        ([], None) => {}
        ([warning], Some(words)) => {
            assert_eq!(warning.error.line, 2, "{keys}");
            assert!(warning.error.message.contains(words), "{keys}: {warning}");
        }
        _ => panic!("{keys}: {warnings:?}"),
    }
}

#[test]
fn a_template_may_read_its_inputs_in_any_way() {
    for template in [
        "{{ parameters.p[:3] }}",
        "{% filter replace('a', parameters.p) %}a{% endfilter %}",
        "{% set parameters = parameters.p %}{{ parameters }}",
        "{% if parameters.p %}{% set a = 1 %}{% else %}{% set a = 2 %}{% endif %}{{ a }}",
        "{% macro a() %}{{ b() }}{% endmacro %}{% macro b() %}{{ parameters.p }}{% endmacro %}{{ a() }}",
    ] {
        let keys = format!(
            "parameters: {{p: {{type: string}}}}\nfiles: [{{path: /f, template: {template:?}}}]"
        );
        assert_warning(&keys, None);
    }
}

#[test]
fn a_mistake_that_configs_in_use_may_hold_is_only_a_warning() {
    let table = [
        ("check: echo {{ pod.nmae[:3] }}", "did you mean `name`?"),
        (
            "check: echo {{ sources['none'] }}",
            "unknown name `sources.none`",
        ),
        (
            "check: echo {{ process.pids[:1] }}",
            "the service has no process",
        ),
        (
            "parameters: {a: , b: }\nfiles: [{path: /f, template: '{{ parameters[\"a\"] }}'}]",
            "`b` would do nothing",
        ),
    ];
    for (keys, words) in table {
        assert_warning(keys, Some(words));
    }
}

#[test]
fn a_parameter_that_only_env_reads_needs_a_command_to_reload() {
    let keys = "parameters: {a: }\nenv: {A: '{{ parameters.a }}'}";
    let warning = Some("only `env` reads `a`");
    assert_warning(&format!("{keys}\ncheck: x"), warning);
    assert_warning(
        &format!("{keys}\nreload: {{http: {{url: 'http://a'}}}}"),
        warning,
    );
    assert_warning(&format!("{keys}\nreload: {{steps: [[x]]}}"), None);
    let under_exec = parse(&format!("service: s\n{keys}"), Role::Parent).unwrap();
    assert_eq!(under_exec.warnings, []);
}

#[test]
fn a_service_from_the_journal_has_the_same_revision_and_dependencies() {
    let config = "service: s
sources: {copied: {path: /a}, in-file: {path: /b}, in_env: {path: /c}, in_action: {path: /d}}
env: {A: '{{ sources.in_env }}'}
files:
- {path: /e, from: copied}
- {path: /f, template: '{{ sources[\"in-file\"] }}'}
reload: {steps: [{http: {url: 'http://a', password: '{{ sources.in_action }}'}}]}";
    let original = service(config);
    let stored: Service = serde_json::from_str(&serde_json::to_string(&original).unwrap()).unwrap();
    let sources_read = |dependencies: &super::dependencies::Dependencies| {
        let names = stored
            .sources
            .keys()
            .filter(|name| dependencies.reads_source(name));
        names.cloned().collect::<Vec<_>>()
    };
    assert_eq!(sources_read(stored.env_dependencies()), ["in_env"]);
    assert_eq!(
        sources_read(stored.action_dependencies()),
        ["in_action", "in_env"]
    );
    assert_eq!(
        sources_read(stored.dependencies()),
        ["in-file", "in_action", "in_env"]
    );
    assert_eq!(sources_read(&stored.files[0].dependencies()), ["copied"]);
    assert_eq!(stored.revision(), original.revision());
    assert_ne!(
        service(&config.replace("/e", "/g")).revision(),
        original.revision()
    );
}

#[test]
fn debug_prints_no_input_that_the_template_does_not_name() {
    let pod = Pod {
        name: "web-0".into(),
        ..Pod::default()
    };
    let scope = Scope {
        pod: Arc::new(pod),
        ..Scope::default()
    };
    let printed = Template::new("{{ debug() }}", Place::File)
        .unwrap()
        .render(&scope)
        .unwrap();
    assert!(!printed.contains("web-0"), "{printed}");
}

#[test]
fn a_key_that_can_have_no_effect_is_warned_of() {
    let table = [
        (
            "parameters: {a: {type: string, set: x, default: y, unset: z}}",
            Some("`unset`"),
        ),
        (
            "parameters: {a: {type: string, set: x, default: y, unset: z}}",
            Some("`unset`"),
        ),
        (
            "parameters: {a: {type: string, set: x, unset: z, reapply: never}}",
            None,
        ),
        (
            "parameters: {a: {reapply: restart}}\nfiles: [{path: /f, template: '{{ parameters.a }}'}]",
            Some("`reapply`"),
        ),
        (
            "sources: {a: {kind: Secret, selector: b, optional: true}}",
            Some("`optional`"),
        ),
        (
            "sources: {a: {kind: Secret, name: b, optional: True}}",
            None,
        ),
    ];
    for (keys, unused_key) in table {
        assert_warning(keys, unused_key);
    }
}

#[test]
fn scalars_stay_as_they_were_typed() {
    let service = service(
        "service: s
parameters:
  a: {type: enum, values: [on, off, 1.10, 007], default: off}
  b: {default: True, reload: False}
files: [{path: /f, mode: 0640, template: '{{ parameters.a }} {{ parameters.b }}'}]",
    );
    assert_eq!(
        service.parameters[0].schema.domain.to_string(),
        "one of on, off, 1.10, 007"
    );
    assert_eq!(service.files[0].mode, 0o640);
    assert_eq!(service.parameters[1].reload, Hook::Nothing);
    let scope = Scope {
        service: service.clone(),
        ..Scope::default()
    };
    assert_eq!(
        service.files[0].template().unwrap().render(&scope).unwrap(),
        "off true"
    );
}

#[test]
fn aliases_cannot_blow_a_file_up() {
    let mut wide = format!("service: s\nenv:\n  A: &a {}\n", "x".repeat(100_000));
    for number in 0..50 {
        wide += &format!("  B{number}: *a\n");
    }
    let mut deep = "- &a0 [x]\n".to_owned();
    for level in 0..12 {
        let aliases = format!("*a{level},").repeat(9);
        deep += &format!("- &a{} [{aliases}]\n", level + 1);
    }
    for text in [wide, deep] {
        let error = parse(&text, Role::Sidecar).unwrap_err();
        assert!(error.message.contains("limit of 4 MiB"), "{error:?}");
    }
}

#[test]
fn reapply_is_on_only_where_no_reload_follows() {
    let switches =
        "parameters: {a: {enable: x, disable: y}, b: {enable: x, disable: y, reload: false}}";
    let reapply = |rest| {
        service(&format!("service: s\n{switches}\n{rest}"))
            .parameters
            .iter()
            .map(|parameter| parameter.reapply)
            .collect::<Vec<_>>()
    };
    assert_eq!(reapply(""), [Reapply::Restart, Reapply::Restart]);
    assert_eq!(reapply("reload: z"), [Reapply::Never, Reapply::Restart]);
}

#[test]
fn the_legacy_form_only_warns_of_what_that_tool_overlooks() {
    let config = parse(
        r"
- pid_finder: {supervised_service_name: agent, service_pattern: '(a', colour: red}
  config:
    standard_config: /unused
    parameters:
      config1: /path
      a.b.enableCommand: first
      a.b.enableCommand: echo {{ not a template }}
      a.b.reloadCommand: true
- config:
",
        Role::Sidecar,
    )
    .unwrap();
    let warnings = config
        .warnings
        .iter()
        .map(|warning| format!("{warning}\n"))
        .collect::<String>();
    for words in [
        ":8: the key `a.b.enableCommand` is given twice",
        "`colour`",
        "bad regex",
        "`config1`",
        "no disableCommand",
        ":10: this entry",
    ] {
        assert!(warnings.contains(words), "{words}: {warnings}");
    }
    let agent = &config.services[0];
    let Control::Switch {
        enable: Some(enable),
        ..
    } = &agent.parameters[0].control
    else {
        panic!()
    };
    assert_eq!(
        enable.render(&Scope::default()).unwrap().to_string(),
        "echo {{ not a template }}"
    );
    assert_eq!(
        agent
            .accept("a.b", &Scalar::Text("false".into()))
            .unwrap_err()
            .to_string(),
        "a.b: it has no disableCommand"
    );
}

fn render(source: &str, place: Place, value: &str) -> Result<String, String> {
    let subject = Subject {
        value: Some(Scalar::Text(value.into())),
        ..Subject::default()
    };
    let process = Some(Process {
        pid: 7,
        pids: vec![7, 8],
        ..Process::default()
    });
    let scope = Scope {
        process,
        subject: Some(subject),
        ..Scope::default()
    };
    Template::new(source, place)
        .and_then(|template| template.render(&scope))
        .map_err(|error| error.to_string())
}

#[test]
fn values_stay_data_in_every_place() {
    let table = [
        (
            "echo {{ value }} ${#x}",
            Place::Line,
            "a:b",
            Ok("echo a:b ${#x}"),
        ),
        (
            "kill {{ process.pids }} {{ -1 }}",
            Place::Line,
            "",
            Ok("kill 7 8 -1"),
        ),
        (
            "echo {{ value }}",
            Place::Line,
            "a; reboot",
            Err("$CONFIGURATOR_VALUE"),
        ),
        (
            "echo {{ value | safe }}",
            Place::Line,
            "$(x)",
            Err("not plain text"),
        ),
        (
            "echo {{ [value] }}",
            Place::Line,
            "a b",
            Err("not plain text"),
        ),
        (
            "{% filter upper %}{{ value }}{% endfilter %}",
            Place::Line,
            "`x`",
            Err("not plain text"),
        ),
        (
            "{{ value }}",
            Place::Word,
            "{{ 7 * 7 }} $(x)\n",
            Ok("{{ 7 * 7 }} $(x)\n"),
        ),
        (
            "http://h/{{ value }}?a",
            Place::Url,
            "a/b?c d.é",
            Ok("http://h/a%2Fb%3Fc%20d.%C3%A9?a"),
        ),
        (
            "http://h/{{ value }}/x",
            Place::Url,
            "..",
            Err("cannot be part of a URL"),
        ),
        ("^{{ value }}$", Place::Regex, "a.*", Ok(r"^a\.\*$")),
        (
            "Bearer {{ value }}",
            Place::Header,
            "a\r\nX: y",
            Err("break the line"),
        ),
        (
            "{{ value | tojson }}{# note #}\n",
            Place::File,
            "a\"b",
            Ok("\"a\\\"b\"\n"),
        ),
        (
            "{{ env.NO_SUCH_VARIABLE }}",
            Place::File,
            "",
            Err("undefined"),
        ),
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            Place::File,
            "",
            Err("does not finish"),
        ),
        (
            "{% for a in range(9999) %}{{ value * 9999 }}{% endfor %}",
            Place::File,
            "x",
            Err("limit of 16 MiB"),
        ),
    ];
    for (source, place, value, expected) in table {
        match (render(source, place, value), expected) {
            (Ok(text), Ok(expected)) => assert_eq!(text, expected),
            (Err(error), Err(words)) => assert!(error.contains(words), "{source}: {error}"),
            (got, _) => panic!("{source}: {got:?}"),
        }
    }
}

#[test]
fn a_family_is_read_by_member_or_as_a_whole() {
    let service = service(
        r#"service: s
parameters: {log.*: {type: string}}
files:
- path: /f
  template: '{% for k, v in parameters.log | items %}{{ k }}={{ v }} {% endfor %}{{ parameters["log.c"] is none }}'"#,
    );
    let values = [("log.a.b".to_owned(), Scalar::Text("x".into()))].into();
    let scope = Scope {
        service: service.clone(),
        values: Arc::new(values),
        ..Scope::default()
    };
    assert_eq!(
        service.files[0].template().unwrap().render(&scope).unwrap(),
        "a.b=x true"
    );
}

const LEGACY_CONFIG: &str = "\
- pid_finder:
    supervised_service_name: a
    service_pattern: '^a$'
  config:
    parameters:
      a.enableCommand: x
";

const MAPPING_CONFIG: &str = "\
service: s
process: {name: a}
parameters:
  a.*: {type: integer, min: 1, set: [x, '{{ key }}'], get: {run: y, match: '(.)'}}
files:
- {path: /f, template: '{{ parameters.a }}'}
reload: {steps: [{signal: HUP}, z]}
";

#[test]
fn the_journal_stores_a_signal_by_the_name_that_users_write() {
    for signal in Signal::iter() {
        assert_eq!(serde_json::json!(signal), signal.name());
    }
    for text in ["USR1", "sigusr1", "10"] {
        assert_eq!(Signal::named(text).unwrap().name(), "USR1");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_legacy_form_keeps_any_name_and_command(
        name in "[a-z_]{1,4}(\\.[a-zA-Z]{1,14}){0,2}",
        command in "[!-~][ -~\n]{0,30}",
    ) {
        let text = serde_json::json!([{
            "pid_finder": {"supervised_service_name": "s"},
            "config": {"parameters": {format!("{name}.enableCommand"): command}},
        }]);
        let service = service(&text.to_string());
        let control = &service.parameter(&name).unwrap().control;
        let Control::Switch { enable: Some(enable), .. } = control else {
            panic!("{control:?}");
        };
        let form = Form::Shell { interpreter: vec!["sh".into(), "-c".into()], text: command };
        prop_assert_eq!(enable.render(&Scope::default()).unwrap().form, form);
    }

    #[test]
    fn a_mangled_config_is_read_or_refused_with_a_reason(
        config in prop::sample::select(&[LEGACY_CONFIG, MAPPING_CONFIG][..]),
        position in 0..230usize,
        length in 0..12usize,
        replacement in "[-:{}\\[\\]&*!|'\"\n a]{0,3}",
    ) {
        let start = position % config.len();
        let end = (start + length).min(config.len());
        let text = [&config[..start], &replacement, &config[end..]].concat();
        match parse(&text, Role::Sidecar) {
            Ok(config) => prop_assert!(!config.services.is_empty()),
            Err(error) => {
                prop_assert!(!error.message.is_empty());
                prop_assert!(error.line <= text.lines().count() + 1, "{error:?}");
            }
        }
    }
}
