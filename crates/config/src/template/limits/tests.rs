//! The guards must change nothing but what is over a limit. That they stop such a template in time and in little
//! memory is tested on the real binary, in tests/suite/templates.rs.

use minijinja::{Environment, UndefinedBehavior, Value, context, value::Serde};
use serde_json::json;

use crate::template::{Place, Template, Variables};

struct Objects(Value);

impl Objects {
    fn new(count: usize) -> Self {
        let object = |number: usize| {
            json!({
                "metadata": {"name": format!("web-{number}"), "labels": {"zone": number % 3}},
                "data": {"address": format!("10.0.0.{number}:80")},
            })
        };
        let objects: Vec<_> = (0..count).map(object).collect();
        Self(context! { objects => Value::from(Serde(objects)) })
    }
}

impl Variables for Objects {
    fn to_value(&self) -> Value {
        self.0.clone()
    }
}

/// Fails unless the template gives what it gives in a plain minijinja, within the three million steps that the
/// first release allowed.
fn assert_unchanged(source: &str, objects: &Objects) {
    let mut plain = Environment::new();
    plain.set_undefined_behavior(UndefinedBehavior::Strict);
    plain.set_fuel(Some(3_000_000));
    let expected = plain.render_str(source, objects.to_value()).expect(source);
    let rendered = Template::new(source, Place::File).and_then(|template| template.render(objects));
    assert!(
        rendered == Ok(expected),
        "{source:.500}: {:.500}",
        format!("{rendered:?}")
    );
}

#[test]
fn every_construct_renders_as_it_does_without_guards() {
    let expressions = [
        "n + 1, n * 2.5, n - 1, 's' + s, s * n, n * s, s * -1, s ~ n ~ l, true * n",
        "l + l, l * 2, (n, s) + (1,), (n,) * 2, (l + l)[1:], (l + l)[-1], l[::-1], (n, s)[1:], s[::-1], s[1:], s[0]",
        "(l + l) is sequence, l[1:] is sequence, [n] is sequence, {s: n} is mapping, l is sameas l, not [n][1:]",
        "[n] == [3], (n,) == [n], {s: n} == {'abc': 3}, 1 < n < 5, 1 < n in l, n in l, 'b' in s, s not in {s: 1}",
        "s is startingwith 'a', n is endingwith 3, n is in l, s is lower, n is eq 3, n is divisibleby 3",
        "l | sort, l | reverse, l | unique, l | min, l | max, l | sum, l | last, l | first, l | length, s | list",
        "l | batch(2, 0), l | slice(2), l | zip(s), l | chain(l), l | chain(s) | list, {s: 1} | chain({'d': n})",
        "{s: n} | items, {s: n, 'a': 1} | dictsort, [l, l] | sum(start=[]), dict(a=l), dict({s: n}, b=1)",
        "l | select('odd'), l | reject('in', [1]), l | map('string'), [s] | map('replace', 'a', 'x', count=1)",
        "objects | map(attribute='metadata.name'), objects | selectattr('metadata.labels.zone', 'eq', 1)",
        "objects | groupby('metadata.labels.zone') | map(attribute='grouper'), objects | join(',', 'data.address')",
        "s | upper, s | indent(2, true), s | split('b'), s | lines, s | trim('a'), s | e, s | reverse, n | string",
        "'%s %5d' | format(s, n), '%(a)s' | format({'a': n}), s | replace(*['a', 'b']), l | join(**{'d': '-'})",
        "{s: l} | tojson, {s: l} | tojson(indent=2), {s: l} | pprint, debug(l), l | tojson(true), range(*[n])",
    ];
    let objects = Objects::new(4);
    let variables = "{% set n = 3 %}{% set s = 'abc' %}{% set l = [n, 1, 2] %}";
    for expression in expressions {
        assert_unchanged(&format!("{variables}{{{{ [{expression}] }}}}"), &objects);
    }
    let statements = [
        "{% for x in l if x > 1 %}{{ loop.cycle('a', 'b') }}{{ x }}{{ loop.changed(x, l) | int }}{{ loop.length }}{% else %}none{% endfor %}",
        "{% for x in [[n, [1]], 2] recursive %}{{ loop(x) if x is iterable else x }}{% endfor %}",
        "{% for x in [[n], []] if x != 1 recursive %}{% if x is iterable %}({{ loop(x) }}){% endif %}{% endfor %}",
        "{% for x in l %}{% set outer = loop %}{% for y in l %}{{ outer.index }}{% endfor %}{% endfor %}",
        "{% macro m(a, b=n + 1) %}{{ a ~ b }}{{ caller(a) }}{% endmacro %}{% call(x) m(s) %}{{ x or n }}{% endcall %}",
        "{% set a, b = n, s %}{% set c | upper %}{{ a and b }}{% endset %}{% filter trim %} {{ c }} {% endfilter %}",
        "{% set ns = namespace({'a': 1}) %}{% for x in l %}{% set ns.a = ns.a + x %}{% endfor %}{{ ns }}",
        "{% set ns = namespace(inner=namespace(n=0)) %}{% set ns.inner.n = 1 %}{{ ns | tojson }}",
        "{% set ns = namespace(all=[]) %}{% for x in l %}{% set ns.all = ns.all + [namespace(x=x)] %}{% endfor %}\
         {% for each in ns.all %}{% set each.x = [each.x] %}{% endfor %}{{ ns.all }}",
        "{% macro m(ns) %}{% set ns.a = 2 %}{% endmacro %}{% set ns = namespace() %}{{ m(ns=ns) }}{{ ns.a }}",
    ];
    for statement in statements {
        assert_unchanged(&format!("{variables}{statement}"), &objects);
    }
}

#[test]
fn a_cycle_of_nothing_is_an_error_and_no_panic() {
    for arguments in ["", "*[]"] {
        let source =
            format!("{{% for o in objects %}}{{{{ loop.cycle({arguments}) }}}}{{% endfor %}}");
        let template = Template::new(&source, Place::File).unwrap();
        let error = template.render(&Objects::new(1)).unwrap_err();
        assert!(error.to_string().contains("cycle needs a value"), "{error}");
    }
}

#[test]
fn large_but_sane_templates_are_within_the_limits() {
    let many_branches = format!(
        "{{% if false %}}{}{{% endif %}}",
        "{% elif false %}".repeat(200)
    );
    let long_list = format!("{{{{ [{}] | length }}}}", "{'a': 1 + 1},".repeat(5000));
    let table = [
        (
            20_000,
            "{% for o in objects %}server {{ o.metadata.name }} {{ o.data.address | upper }};{% endfor %}",
        ),
        (
            20_000,
            "{{ objects | sort(attribute='metadata.name') | map(attribute='data.address') | join(' ') }}",
        ),
        (
            3000,
            "{% set ns = namespace(s='') %}{% for o in objects %}{% set ns.s = ns.s ~ o.data.address %}{% endfor %}{{ ns.s }}",
        ),
        (
            10_000,
            "{% set ns = namespace(l=[]) %}{% for o in objects %}{% set ns.l = ns.l + [o] %}{% endfor %}{{ ns.l | length }}",
        ),
        (
            500,
            "{% for o in objects %}{{ objects | selectattr('data.address', 'eq', o.data.address) | list | length }}{% endfor %}",
        ),
        (
            1000,
            "{% set ns = namespace(l=[1, 2]) %}{% for o in objects %}{% set ns.l = ns.l[1:] + [o] %}{% endfor %}{{ ns.l }}",
        ),
        (
            1,
            "{% set big = 'x' * 1000000 %}{{ ([big] * 40) | map('default') | map('length') | sum }}",
        ),
        (1, "{{ 'x' * 16777216 }}"),
        (1, &many_branches),
        (1, &long_list),
    ];
    for (count, source) in table {
        assert_unchanged(source, &Objects::new(count));
    }
}
