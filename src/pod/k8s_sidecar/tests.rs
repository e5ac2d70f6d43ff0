use std::collections::BTreeMap;

use configurator_config::Namespaces;
use configurator_sidecar::k8s_sidecar::settings::{Kind, Mode, ObjectName, Settings};

use super::{environment::Environment, variables};

/// The settings and the warnings for these variables, beside the two that are required.
fn read(given: &[(&str, &str)]) -> Result<(Settings, Vec<String>), String> {
    let mut all = BTreeMap::from([("LABEL", "board"), ("FOLDER", "/out")]);
    all.extend(given.iter().copied());
    let lookup = |name: &str| all.get(name).map(ToString::to_string);
    let environment = Environment::new(&lookup);
    let settings = variables::settings(&environment).map_err(|error| error.to_string())?;
    variables::logs(&environment);
    Ok((settings, environment.into_warnings()))
}

#[test]
fn values_are_read_as_charts_and_people_write_them() {
    let (settings, warnings) = read(&[
        ("METHOD", ""),
        ("LABEL_VALUE", "1"),
        ("NAMESPACE", "a, b,"),
        ("RESOURCE_NAME", "a/secret/tls"),
        ("UNIQUE_FILENAMES", "True"),
        ("DEFAULT_FILE_MODE", "0440"),
        ("REQ_URL", "http://localhost:3000/reload\n"),
        ("REQ_METHOD", "post"),
        ("REQ_PAYLOAD", "not \"JSON\""),
        ("HEALTH_HOST", "::"),
        ("LOG_LEVEL", "warning"),
    ])
    .unwrap();

    assert_eq!(warnings, [""; 0]);
    assert_eq!(settings.mode, Mode::Watch);
    assert_eq!(settings.objects.selector.to_string(), "board=1");
    assert_eq!(
        settings.objects.scope,
        Namespaces::These(vec!["a".into(), "b".into()])
    );
    let name = ObjectName {
        namespace: Some("a".into()),
        kind: Some(Kind::Secret),
        name: "tls".into(),
    };
    assert_eq!(settings.objects.names, [name]);
    assert!(settings.files.unique_names);
    assert_eq!(settings.files.mode, 0o440);
    assert_eq!(
        settings.request.unwrap().json_body.unwrap(),
        r#""not \"JSON\"""#
    );
    assert_eq!(settings.health_address, "[::]:8080");
}

#[test]
fn a_bad_value_is_an_error_that_names_its_variable() {
    for (name, value) in [
        ("LABEL", ""),
        ("LABEL", "not a label"),
        ("FOLDER", ""),
        ("RESOURCE", "pods"),
        ("NAMESPACE", "a/../b"),
        ("RESOURCE_NAME", "pod/web"),
        ("RESOURCE_NAME", "a=b"),
        ("DEFAULT_FILE_MODE", "rw"),
        ("REQ_URL", "localhost:3000"),
        ("REQ_TIMEOUT", "-1"),
        ("REQ_TIMEOUT", "NaN"),
        ("REQ_RETRY_TOTAL", "many"),
        ("HEALTH_PORT", "80800"),
    ] {
        let error = read(&[(name, value)]).err().unwrap();
        assert!(error.starts_with(name), "{name}={value}: {error}");
    }
}

#[test]
fn what_is_not_supported_is_named_in_a_warning_and_in_the_manual() {
    let manual = include_str!("../../../docs/guides/k8s-sidecar.md");
    for (name, value) in [
        ("DISABLE_X509_STRICT_VERIFICATION", "true"),
        ("ERROR_THROTTLE_SLEEP", "5"),
        ("LOG_CONFIG", "/log.yaml"),
        ("LOG_FORMAT", "LOGFMT"),
        ("LOG_TZ", "LOCAL"),
        ("METHOD", "list"),
        ("UNIQUE_FILENAMES", "yes"),
        ("WATCH_CLIENT_TIMEOUT", "60"),
    ] {
        let (_, warnings) = read(&[(name, value)]).unwrap();
        assert!(
            matches!(&warnings[..], [only] if only.starts_with(name)),
            "{warnings:?}"
        );
        assert!(manual.contains(name), "{name}");
    }
}
