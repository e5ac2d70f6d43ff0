//! What each of our own filters gives, and what it refuses.

use super::{Place, Template};
use crate::Scope;

fn render(expression: &str) -> Result<String, String> {
    let template = Template::new(&format!("{{{{ {expression} }}}}"), Place::File);
    let rendered = template.and_then(|template| template.render(&Scope::default()));
    rendered.map_err(|error| error.to_string())
}

#[test]
fn filters_give_what_helm_and_the_usual_tools_give() {
    let table = [
        ("'größe' | b64encode", "Z3LDtsOfZQ=="),
        ("8080 | b64encode", "ODA4MA=="),
        (r"'Z3LDts\nOfZQ==\n' | b64decode", "größe"),
        ("'YQ' | b64decode", "a"),
        ("'/w==' | b64decode | b64encode", "/w=="),
        (
            "'abc' | sha256",
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        ),
        (
            "'/w==' | b64decode | sha256",
            "a8100ae6aa1940d0b663bb31cd466142ebbdbd5187131b92d93818987832eb89",
        ),
        (
            r#"('{"a": [1, 2.5, null, true]}' | fromjson).a | tojson"#,
            "[1, 2.5, null, true]",
        ),
        (
            r"'a: &x {b: 1}\nc: {<<: *x, d: [yes, ~]}' | fromyaml | tojson",
            r#"{"a": {"b": 1}, "c": {"b": 1, "d": [true, null]}}"#,
        ),
        ("'' | fromyaml is none", "true"),
        (
            "{'b': [1, {'c': none}], 'a': {'d': true}, 'e': []} | toyaml",
            "a:\n  d: true\nb:\n- 1\n- c: null\ne: []",
        ),
        ("(range(2) | list + [2]) | toyaml", "- 0\n- 1\n- 2"),
        (
            r"'web-1 web-22' | regex_replace('web-(\\d+)', '${1}x')",
            "1x 22x",
        ),
        ("'ab' | regex_replace('(?<first>a)', '$first$$')", "a$b"),
        ("['a', 'b'] | map('b64encode') | join(',')", "YQ==,Yg=="),
    ];
    for (expression, expected) in table {
        assert_eq!(render(expression).as_deref(), Ok(expected), "{expression}");
    }
}

#[test]
fn a_text_stays_a_text_through_toyaml() {
    let texts = r"['on', 'no', 'y', '0755', '1.10', '1e3', '12:30:45', 'null', '', ' a', 'a: b', '#', 'a\nb\n', 'word ' * 40]";
    assert_eq!(
        render(&format!("{texts} | toyaml | fromyaml == {texts}")).as_deref(),
        Ok("true")
    );
    for text in ["on", "no", "0755", "1.10"] {
        assert_eq!(
            render(&format!("'{text}' | toyaml")),
            Ok(format!("\"{text}\""))
        );
    }
}

#[test]
fn bad_input_is_refused_by_the_name_of_the_filter() {
    let table = [
        ("'a!' | b64decode", "b64decode: this is not base64"),
        ("'/w==' | b64decode", "binary data is not text"),
        ("[1] | sha256", "sha256: expected text"),
        ("env.NO_SUCH_VARIABLE | b64encode", "undefined"),
        ("env.NO_SUCH_VARIABLE | toyaml", "undefined"),
        ("'{' | fromjson", "fromjson: EOF"),
        ("'a: [' | fromyaml", "fromyaml: "),
        (
            "'a' | regex_replace('(', '')",
            "bad regex \"(\": unclosed group",
        ),
    ];
    for (expression, words) in table {
        let error = render(expression).expect_err(expression);
        assert!(error.contains(words), "{expression}: {error}");
    }
}
