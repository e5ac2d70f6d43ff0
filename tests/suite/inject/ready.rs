//! `configurator ready`, and the empty file that `configurator copy` makes for a mount.

use crate::support::{Folder, Program, eventually, finish};

#[test]
fn the_probe_passes_once_a_blank_file_has_its_defaults() {
    let folder = Folder::new();
    let config = "{service: app, parameters: {a: {type: integer, default: 7}}, files: [{path: out, template: '{{ parameters.a }}'}]}";
    folder.write("config.yaml", config);
    let run = |args: &[&str]| finish(folder.configurator().args(args), "");
    run(&["copy", "--blank=out"]).ok();
    assert_eq!(folder.read("out"), "");
    let error = run(&["ready", "unix:admin.sock"]).failed();
    assert!(
        error.contains("does not answer on unix:admin.sock"),
        "{error}"
    );

    // With no cluster to ask, a sidecar writes only the files that are missing. The second finds the first one's socket.
    for _ in 0..2 {
        let mut command = folder.configurator();
        command.args([
            "run",
            "--config=config.yaml",
            "--state-dir=state",
            "--wait-for-config",
        ]);
        command.args(["--listen=unix:admin.sock", "--kubeconfig=missing"]);
        let _sidecar = Program::start(&mut command);
        eventually("the probe to pass", || {
            run(&["ready", "unix:admin.sock"]).stdout.starts_with("ok")
        });
        run(&["copy", "--blank=out"]).ok();
        assert_eq!(folder.read("out"), "7");
    }
}
