use configurator_api::{Generic, Labels, report::Report, status::ReportingPod};
use serde_json::{Value, from_value, json};

use super::{
    diff::as_reported,
    local_file::Change,
    manifest::{Export, Manifest},
};

/// Sets `pool`. `fields` are added to its spec.
fn generic(name: &str, pool: i64, mut fields: Value) -> Generic {
    let metadata = json!({
        "name": name, "uid": name, "generation": 1,
        "creationTimestamp": "2027-01-05T09:00:00Z",
    });
    fields["service"] = json!("web");
    fields["config"] = json!({"parameters": {"pool": pool}});
    Generic::from_json(&json!({"metadata": metadata, "spec": fields}).to_string()).unwrap()
}

fn export(generic: &Generic, others: &[&Generic], name: Option<&str>) -> anyhow::Result<Manifest> {
    let parameters = json!([{"name": "pool", "type": "integer"}]);
    let service = json!({"name": "web", "state": "Ready", "parameters": parameters});
    let report: Report = from_value(json!({"services": [service]})).unwrap();
    let pod = ReportingPod {
        name: "web-0",
        labels: &Labels::new(),
        report: Some(&report),
    };
    let export = Export {
        generic,
        is_rollout: false,
        others: others.to_vec(),
        pods: vec![pod],
        now: generic.created,
    };
    export.manifest(name, "shop")
}

#[test]
fn a_generic_keeps_its_name_only_if_applying_over_it_leaves_nothing_behind() {
    let applied = generic("g", 50, json!({}));
    let temporary = generic("g", 50, json!({"ttl": "1h"}));
    let mut signed = applied.clone();
    signed.author.user = Some("ann".to_owned());

    assert_eq!(export(&applied, &[], None).unwrap().name, "g");
    for marked in [temporary, signed] {
        assert_eq!(export(&marked, &[], None).unwrap().name, "g-permanent");
        assert!(export(&marked, &[], Some("g")).is_err());
    }
}

#[test]
fn the_manifest_gets_the_lowest_priority_that_keeps_its_value_in_effect() {
    let live = generic("live", 50, json!({"ttl": "1h", "priority": 5}));
    #[rustfmt::skip]
    let table = [
        (generic("same", 50, json!({})), -200, ""),
        (generic("elsewhere", 9, json!({"podNames": ["web-1"]})), -200, ""),
        (generic("stronger", 9, json!({"priority": 6})), -200, ""),
        (generic("lasting", 9, json!({"priority": -100})), -100, "change or remove it"),
        (generic("brief", 9, json!({"ttl": "1h"})), -200, "unset it first"),
        (generic("live-permanent", 9, json!({})), -200, "would replace it"),
    ];
    for (other, priority, warning) in table {
        let manifest = export(&live, &[&other], None).unwrap();
        let warnings = manifest.warnings.concat();
        assert!(manifest.yaml.contains(&format!("priority: {priority}\n")));
        assert!(warnings.ends_with(warning), "{warnings}");
        assert_eq!(warnings.is_empty(), warning.is_empty(), "{warnings}");
    }
}

#[test]
fn hunks_are_numbered_in_both_files_and_a_report_cannot_add_a_header() {
    let hunks = json!([
        {"after": 0, "removed": "", "added": "a=1\n--- a/other\n"},
        {"after": 4, "removed": "b=1", "added": "b=2"},
    ]);
    let edit = from_value(json!({"path": "/etc/../app.conf", "hunks": hunks})).unwrap();
    assert_eq!(
        as_reported(&edit).unwrap(),
        "--- a/etc/app.conf\n+++ b/etc/app.conf\n\
         @@ -0,0 +1,2 @@\n+a=1\n+--- a/other\n\
         @@ -5,1 +7,1 @@\n-b=1\n\\ No newline at end of file\n+b=2\n\\ No newline at end of file\n"
    );
    let edit = from_value(json!({"path": "f\n+++ b/other", "hunks": hunks})).unwrap();
    assert!(as_reported(&edit).is_err());
}

/// The pod's `/etc/app.conf` has `pool: 20` or its like, and the change sets `pool` and adds `queue`.
fn edit_local(format: &str, file: &str, text: &str) -> anyhow::Result<String> {
    let keys = ["pool", "queue"].map(|name| json!({"parameter": name, "key": [name]}));
    let hunks = json!([{"removed": "pool: 20\n"}]);
    let edit = json!({"path": "/etc/app.conf", "format": format, "keys": keys, "hunks": hunks});
    let change = Change {
        edit: &from_value(edit).unwrap(),
        values: &from_value(json!({"pool": 50, "queue": 5})).unwrap(),
    };
    change.apply(file.as_ref(), text)
}

#[test]
fn a_file_in_a_manifest_is_edited_in_its_block() {
    let head = "kind: Service\n---\nkind: ConfigMap\ndata:\n  other: |\n    pool 1\n  # Ours.\n  app.conf: |- # é\n\n    # é\n  \n";
    let savings: [fn(&str) -> String; 3] = [
        str::to_owned,
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
    ];
    for saved in savings {
        for tail in ["", "\n  next: x\n"] {
            let old = saved(&format!("{head}    pool 20\n    port 1\n{tail}"));
            let new = saved(&format!(
                "{head}    pool 50\n    port 1\n    queue 5\n{tail}"
            ));
            assert_eq!(edit_local("redis", "all.yaml", &old).unwrap(), new);
            assert_eq!(edit_local("redis", "all.yaml", &new).unwrap(), new);
        }
    }
    assert_eq!(
        edit_local("yaml", "values.yml", "app.conf: |\n pool: 20\n z: 1").unwrap(),
        "app.conf: |\n pool: 50\n z: 1\n queue: 5\n"
    );
}

#[test]
fn a_file_that_is_no_copy_of_the_pods_is_refused() {
    let no_block = "has no block `app.conf: |`; set pool=50 queue=5 by hand";
    #[rustfmt::skip]
    let table = [
        ("redis", "prod.yaml", "config: |\n  pool 20\n", no_block),
        ("yaml", "values-prod.yaml", "pool: 20\n", no_block),
        ("yaml", "map.yaml", "kind: ConfigMap\ndata:\n  app.conf: \"pool: 20\\n\"\n", no_block),
        ("yaml", "map.yaml", "kind: ConfigMap\ndata:\n  app.conf: >\n    pool: 20\n", no_block),
        ("yaml", "map.yaml", "app.conf: |\n a: 1\n---\napp.conf: |\n a: 1\n", "the lines 1 and 4"),
        ("yaml", "other.yaml", "replicas: 1\n", "it lacks the keys"),
    ];
    for (format, file, text, expected) in table {
        let error = edit_local(format, file, text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    for (file, text) in [("renamed.yaml", "pool: 30\n"), ("app.conf", "port: 1\n")] {
        assert!(edit_local("yaml", file, text).unwrap().contains("pool: 50"));
    }
}
