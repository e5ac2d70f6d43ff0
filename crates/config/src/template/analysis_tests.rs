//! Holds the analysis to what rendering really reads: an input is read if changing it changes the result.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use configurator_util::testing::seeded;
use minijinja::{Value, context, value::Object};
use proptest::prelude::*;

use super::{Place, Template, Variables};

const INPUTS: [&str; 8] = ["p", "q", "s", "my-cfg", "pod", "process", "revision", "env"];

/// A scope in which each input holds its own name, but for the one that has changed.
struct Inputs {
    changed: Option<&'static str>,
}

impl Variables for Inputs {
    fn to_value(&self) -> Value {
        let input = |name| {
            if self.changed == Some(name) {
                "0"
            } else {
                name
            }
        };
        let variables = context! {
            parameters => context! { p => input("p"), q => input("q") },
            sources => Value::from_pairs(BTreeMap::from([("s", input("s")), ("my-cfg", input("my-cfg"))])),
            pod => context! { name => input("pod") },
            process => context! { pid => input("process") },
            revision => input("revision"),
            env => context! { HOME => input("env") },
        };
        Value::from_object(Unlisted(variables))
    }
}

/// Variables that can be looked up but not listed, as those of `Scope` are.
#[derive(Debug)]
struct Unlisted(Value);

impl Object for Unlisted {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.0
            .get_item(name)
            .ok()
            .filter(|value| !value.is_undefined())
    }
}

fn really_read(template: &Template) -> BTreeSet<&'static str> {
    let usual = template.render(&Inputs { changed: None });
    INPUTS
        .into_iter()
        .filter(|input| {
            template.render(&Inputs {
                changed: Some(input),
            }) != usual
        })
        .collect()
}

fn said_to_be_read(template: &Template) -> BTreeSet<&'static str> {
    let dependencies = template.dependencies();
    let is_read = |input: &&str| match *input {
        "p" | "q" => dependencies.reads_parameter(input),
        "pod" => dependencies.reads_pod(),
        "process" => dependencies.reads_process(),
        "revision" => dependencies.reads_revision(),
        "env" => dependencies.reads("env"),
        source => dependencies.reads_source(source),
    };
    INPUTS.into_iter().filter(is_read).collect()
}

fn compile(source: &str) -> Template {
    Template::new(source, Place::File).unwrap_or_else(|error| panic!("{source}: {error}"))
}

#[test]
fn each_construct_is_said_to_read_exactly_what_it_reads() {
    let table = [
        ("{{ parameters.p[:3] }}", "p"),
        (
            "{{ 'abcdefg'[parameters.p == 'p':sources.s == 's' and 6 or 4:1 + (pod.name == 'pod')] }}",
            "p s pod",
        ),
        ("{{ sources['my-cfg'] }}", "my-cfg"),
        ("{{ sources['my' ~ '-cfg'] }}", "my-cfg"),
        ("{{ sources }}", "s my-cfg"),
        (
            "{% for name in parameters %}{{ parameters[name] }}{% endfor %}",
            "p q",
        ),
        ("{{ {'p': 1}[parameters.p] | default(2) }}", "p"),
        (
            "{{ [env.HOME, (revision,), {process.pid: pod.name}] }}",
            "env revision process pod",
        ),
        (
            "{{ parameters.p if pod.name == 'pod' else 1 }}{{ 1 if false else env.HOME }}",
            "p pod env",
        ),
        (
            "{{ 'a' < parameters.p < parameters.q }}{{ not sources.s == 's' }}",
            "p q s",
        ),
        (
            "{{ 'p' is eq parameters.p }}{{ dict(a=revision, **pod) }}",
            "p revision pod",
        ),
        ("{{ 'a' | replace(*['a', parameters.q]) }}", "q"),
        (
            "{% filter replace('a', parameters.p) %}a{{ pod.name }}{% endfilter %}",
            "p pod",
        ),
        (
            "{% set text | replace('a', sources.s) %}a{% endset %}{{ text }}",
            "s",
        ),
        (
            "{% autoescape parameters.p == 'p' %}{{ '<' | escape | escape is escaped }}{{ parameters.p }}{% endautoescape %}",
            "p",
        ),
        ("{% set pod = pod.name %}{{ pod }}", "pod"),
        ("{% set pod = 1 %}{{ pod }}", ""),
        ("{% set pod %}{{ pod.name }}{% endset %}{{ pod }}", "pod"),
        (
            "{% set env, pod = 1, revision %}{{ env }}{{ pod }}",
            "revision",
        ),
        (
            "{% with sources = sources.s %}{{ sources }}{% endwith %}",
            "s",
        ),
        (
            "{% with pod = 1, env = 2 %}{{ pod }}{{ env }}{% endwith %}{{ pod.name }}",
            "pod",
        ),
        ("{% for env in [1] if env %}{{ env }}{% endfor %}", ""),
        ("{% for pod in [pod.name] %}{{ pod }}{% endfor %}", "pod"),
        (
            "{% for _ in [1] %}{% set pod = 1 %}{% endfor %}{{ pod.name }}",
            "pod",
        ),
        (
            "{% for pod in [] %}{% else %}{{ pod.name }}{% endfor %}",
            "pod",
        ),
        (
            "{% for name in ['p'] if name == parameters.p %}1{% endfor %}",
            "p",
        ),
        (
            "{% if false %}{% set pod = 1 %}{% endif %}{{ pod.name }}",
            "pod",
        ),
        (
            "{% if true %}{% set pod = 1 %}{% else %}{% set pod = 2 %}{% endif %}{{ pod }}",
            "",
        ),
        (
            "{% filter upper %}{% set pod = 1 %}{% endfilter %}{{ pod }}",
            "",
        ),
        ("{% set all = sources %}{{ all.s }}", "s"),
        (
            "{% set a = sources %}{% with b = a %}{{ b['my-cfg'] }}{% endwith %}",
            "my-cfg",
        ),
        (
            "{% set a = parameters %}{% set parameters = a %}{{ parameters.q }}",
            "q",
        ),
        ("{% set a = parameters %}{{ a }}", "p q"),
        (
            "{% set ns = namespace() %}{% set ns.x = sources.s %}{{ ns.x }}",
            "s",
        ),
        (
            "{% macro m(pod, x=env.HOME) %}{{ pod }}{{ x }}{% endmacro %}{{ m(revision) }}",
            "env revision",
        ),
        (
            "{% macro m(revision=revision) %}{{ revision }}{% endmacro %}{{ m() }}",
            "revision",
        ),
        (
            "{% set process = 1 %}{% macro m() %}{{ process }}{% endmacro %}{{ m() }}",
            "",
        ),
        (
            "{% set revision = 'x' %}{% macro m() %}{{ revision[:1] }}{% endmacro %}{{ m() }}",
            "revision",
        ),
        (
            "{% macro m() %}{{ a.s }}{% endmacro %}{% set a = sources %}{{ m() }}",
            "s",
        ),
        (
            "{% macro m(x) %}{{ caller(x) }}{% endmacro %}{% call(env) m(parameters.p) %}{{ env }}{{ sources.s }}{% endcall %}",
            "p s",
        ),
        (
            "{% set ns = namespace() %}{% macro m(x) %}{% set ns.y = x %}{{ ns.y }}{% endmacro %}{% do m(parameters.p) %}{{ ns.y }}",
            "p",
        ),
        ("{% set a = parameters %}{{ debug() }}", "p q"),
        (
            "{% macro m() %}{{ sources.s }}{{ debug() }}{% endmacro %}{{ m() }}",
            "s my-cfg",
        ),
        ("{{ debug(parameters.p) }}", "p"),
        ("{{ debug() }}", ""),
        (
            "{% raw %}{{ pod.name }}{% endraw %}{# {{ env.HOME }} #}",
            "",
        ),
    ];
    for (source, expected) in table {
        let template = compile(source);
        let expected: BTreeSet<_> = expected.split_whitespace().collect();
        let rendered = template.render(&Inputs { changed: None });
        assert!(rendered.is_ok(), "{source}: {rendered:?}");
        assert_eq!(really_read(&template), expected, "{source}");
        assert_eq!(said_to_be_read(&template), expected, "{source}");
    }
}

#[test]
fn what_the_text_does_not_tell_counts_as_all() {
    for source in [
        "{{ sources['S' | lower] }}",
        "{{ sources | attr('s') }}",
        "{{ [sources][0].s }}",
        "{% macro m(all) %}{{ all.s }}{% endmacro %}{{ m(sources) }}",
    ] {
        assert_eq!(
            said_to_be_read(&compile(source)),
            ["s", "my-cfg"].into(),
            "{source}"
        );
    }
}

#[test]
fn a_member_of_a_family_is_read_by_its_name_or_through_the_family() {
    let table = [
        ("parameters.log", "log.db", true),
        ("parameters.log", "log.*", true),
        ("parameters.log", "logger", false),
        ("parameters['log.db']", "log.db", true),
        ("parameters['log.db']", "log.db.pool", true),
        ("parameters['log.db']", "log.*", true),
        ("parameters['log.db']", "log.web", false),
    ];
    for (expression, parameter, expected) in table {
        let template = compile(&format!("{{{{ {expression} }}}}"));
        assert_eq!(
            template.dependencies().reads_parameter(parameter),
            expected,
            "{expression}, {parameter}"
        );
    }
}

/// A few names, so that they often shadow and alias each other.
fn name() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&["sources", "revision", "a"][..])
}

fn expression() -> impl Strategy<Value = String> {
    let shapes = [
        "@",
        "@",
        "@",
        "@.s",
        "@['my-cfg']",
        "@[:1]",
        "[@][0]",
        "'x'",
    ];
    (name(), prop::sample::select(shapes.to_vec()))
        .prop_map(|(name, shape)| shape.replace('@', name))
}

/// Nested statements of every kind, in which NAME, VALUE and BODY are filled in at random.
fn statements() -> impl Strategy<Value = String> {
    let shapes = [
        "{% set NAME = VALUE %}BODY",
        "BODY{% set NAME = VALUE %}",
        "{% set NAME %}BODY{% endset %}",
        "{% with NAME = VALUE %}BODY{% endwith %}",
        "{% if true %}BODY{% endif %}",
        "{% if false %}{% set NAME = VALUE %}{% else %}BODY{% endif %}",
        "{% for NAME in [VALUE, 'y'] %}BODY{% endfor %}",
        "{% for NAME in [] %}{% else %}BODY{% endfor %}",
        "{% filter replace('x', VALUE | string) %}xBODY{% endfilter %}",
        "{% macro m() %}BODY{% endmacro %}{% set NAME = VALUE %}{{ m() }}",
        "{% macro m(NAME=VALUE) %}BODY{% endmacro %}{{ m() }}",
        "{% macro m(x) %}{{ caller(x) }}{% endmacro %}{% call(NAME) m(VALUE) %}BODY{% endcall %}",
    ];
    let output = expression().prop_map(|value| format!("{{{{ {value} | default('') }}}}"));
    output.prop_recursive(3, 12, 3, move |inner| {
        let parts = (
            prop::sample::select(shapes.to_vec()),
            name(),
            expression(),
            prop::collection::vec(inner, 1..4),
        );
        parts.prop_map(|(shape, name, value, body)| {
            shape
                .replace("NAME", name)
                .replace("VALUE", &value)
                .replace("BODY", &body.concat())
        })
    })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_template_reads_more_than_is_said(first in statements(), second in statements()) {
        let template = compile(&format!("{{% set a = 'x' %}}{first}{second}"));
        prop_assert!(really_read(&template).is_subset(&said_to_be_read(&template)));
    }
}
