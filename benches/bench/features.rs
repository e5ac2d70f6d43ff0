//! The CPU time of `check`, `plan` and a sidecar's first sync, as each part of a config grows.

use crate::{
    cpu,
    figures::millis,
    growth::{Figure, LINEAR, Row},
    support::{Build, Folder, Program, generic},
};

/// Of an edited file, one key in so many is set.
const LINES_PER_EDITED_KEY: usize = 20;
/// The most that one may have is 256.
const PARAMETERS_PER_GENERIC: usize = 250;

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("check-files", "`check`, so many files", 500, |build, n| files(build, n).check()).released_at(&[200, 2000]),
    row("plan-files", "`plan`, so many files", 500, |build, n| files(build, n).plan()).released_at(&[200, 2000]),
    row("check-services", "`check`, so many services", 500, |build, n| services(build, n).check()).released_at(&[200, 2000]),
    row("plan-services", "`plan`, so many services with a Generic each", 500, |build, n| services(build, n).plan()).released_at(&[200, 2000]),
    row("run-files", "the first sync of so many files", 200, |build, n| files(build, n).run()).released_at(&[200, 2000]),
    row("parameters", "`plan`, so many parameters that are all set", 200, |build, n| parameters(build, n).plan()).released_at(&[50, 500]),
    row("generics", "the first sync of a `--generics` folder of so many", 100, |build, n| generics(build, n).run()),
    row("template", "the first sync of a template over a folder of so many files", 300, |build, n| template(build, n).run()),
    row("path-source", "the first sync of a copied folder of so many files", 300, |build, n| path_source(build, n).run()),
    row("many-sources", "`plan`, so many sources with a file each", 50, |build, n| sources(build, n).plan()),
    row("edit-yaml", "`plan`, so many keys in YAML of 20 lines for each", 50, |build, n| edits(build, n, YAML).plan()).released_at(&[10, 100]),
    row("edit-json", "the same in JSON", 50, |build, n| edits(build, n, JSON).plan()).released_at(&[10, 100]),
    row("edit-toml", "the same in TOML", 50, |build, n| edits(build, n, TOML).plan()).released_at(&[]),
    row("edit-ini", "the same in INI", 50, |build, n| edits(build, n, INI).plan()).released_at(&[10, 100]),
    row("edit-properties", "the same in Java properties", 50, |build, n| edits(build, n, PROPERTIES).plan()).released_at(&[]),
];

const fn row(
    name: &'static str,
    case: &'static str,
    usual_size: usize,
    measure: fn(Build, usize) -> Figure,
) -> Row {
    Row {
        name,
        case,
        sizes: [usual_size, usual_size * 10],
        released_sizes: None,
        target: LINEAR,
        measure,
    }
}

/// A folder with `config.yaml`, and the folder `generics`.
struct Setup(Folder);

impl Setup {
    fn new(build: Build, config: &str) -> Self {
        let mut folder = Folder::new();
        folder.build = build;
        folder.write("config.yaml", config);
        std::fs::create_dir(folder.path("generics")).unwrap();
        Self(folder)
    }

    /// With Generics that set `PREFIX0`, `PREFIX1` and so on.
    fn setting(self, prefix: &str, count: usize) -> Self {
        for first in (0..count).step_by(PARAMETERS_PER_GENERIC) {
            let mut manifest = generic(&format!("g-{first}"));
            for n in first..count.min(first + PARAMETERS_PER_GENERIC) {
                manifest = manifest.set(&format!("{prefix}{n}"), 1);
            }
            self.0
                .write(&format!("generics/{first}.yaml"), manifest.to_string());
        }
        self
    }

    fn check(self) -> Figure {
        cpu::run(self.0.configurator().args(["check", "config.yaml"]))
    }

    fn plan(self) -> Figure {
        let words = ["plan", "--config=config.yaml", "--generics=generics"];
        cpu::run(self.0.configurator().args(words))
    }

    fn run(self) -> Figure {
        let words = [
            "run",
            "--config=config.yaml",
            "--generics=generics",
            "--state-dir=state",
        ];
        let sidecar = Program::start(self.0.configurator().args(words));
        sidecar.expect_log(" ready\n");
        Figure::millis(millis(cpu::time_once_quiet(&sidecar))).with_peak(sidecar.kib("VmHWM"))
    }
}

/// So many copies of `text`, each with its number in place of `NN`.
fn numbered(text: &str, count: usize) -> String {
    let copies = (0..count).map(|n| text.replace("NN", &n.to_string()));
    copies.collect()
}

fn files(build: Build, count: usize) -> Setup {
    let files = numbered("- {path: out/NN, template: '{{ parameters.p0 }}'}\n", count);
    let config =
        format!("service: app\nparameters: {{p0: {{type: integer, default: 0}}}}\nfiles:\n{files}");
    Setup::new(build, &config).setting("p", 1)
}

fn services(build: Build, count: usize) -> Setup {
    const SERVICE: &str = "---
service: app-NN
process: {name: ^absent-NN$}
parameters: {p0: {type: integer, default: 0}}
files: [{path: out/NN, template: '{{ parameters.p0 }}'}]
";
    let setup = Setup::new(build, &numbered(SERVICE, count));
    let manifest = format!("---\n{}\n", generic("g-NN").service("app-NN").set("p0", 1));
    setup
        .0
        .write("generics/all.yaml", numbered(&manifest, count));
    setup
}

fn parameters(build: Build, count: usize) -> Setup {
    let parameters = numbered(
        "  pNN: {type: integer, default: 0, set: 'echo {{ value }}'}\n",
        count,
    );
    let config = format!("service: app\nreload: 'true'\nparameters:\n{parameters}");
    Setup::new(build, &config).setting("p", count)
}

fn generics(build: Build, count: usize) -> Setup {
    const CONFIG: &str = "
service: app
parameters: {p.*: {type: integer}}
files: [{path: out, template: '{{ parameters.p }}'}]";
    let setup = Setup::new(build, CONFIG);
    for n in 0..count {
        let manifest = generic(&format!("g-{n}")).set(&format!("p.key{n}"), 1);
        setup
            .0
            .write(&format!("generics/{n}.yaml"), manifest.to_string());
    }
    setup
}

fn template(build: Build, count: usize) -> Setup {
    const CONFIG: &str = "
service: app
sources: {all: {path: in}}
files: [{path: out, template: '{% for name in sources.all.data %}{{ sources.all.data[name] }}{% endfor %}'}]";
    with_input_files(Setup::new(build, CONFIG), count)
}

fn path_source(build: Build, count: usize) -> Setup {
    const CONFIG: &str = "
service: app
sources: {all: {path: in}}
files: [{path: out, from: all}]";
    with_input_files(Setup::new(build, CONFIG), count)
}

fn sources(build: Build, count: usize) -> Setup {
    let sources = numbered("  sNN: {path: in/NN}\n", count);
    let files = numbered("- {path: out/NN, from: sNN}\n", count);
    let config = format!("service: app\nsources:\n{sources}files:\n{files}");
    with_input_files(Setup::new(build, &config), count)
}

fn with_input_files(setup: Setup, count: usize) -> Setup {
    for n in 0..count {
        setup.0.write(&format!("in/{n}"), format!("content {n}\n"));
    }
    setup
}

/// A format's name, and how a file of it with the keys `settings.keyNN` starts, goes on and ends.
type Sample = [&'static str; 4];

const YAML: Sample = ["yaml", "settings:\n", "  keyNN: 0 # what it is for\n", ""];
const JSON: Sample = [
    "json",
    "{\"settings\": {\n",
    "  \"keyNN\": 0,\n",
    "  \"last\": 0}}\n",
];
const TOML: Sample = ["toml", "[settings]\n", "keyNN = 0 # what it is for\n", ""];
const INI: Sample = ["ini", "[settings]\n", "; what it is for\nkeyNN = 0\n", ""];
const PROPERTIES: Sample = ["properties", "", "settings.keyNN=0\n", ""];

fn edits(build: Build, count: usize, [format, start, line, end]: Sample) -> Setup {
    let edit = format!("{{path: app.conf, format: {format}, key: 'settings.{{{{ key }}}}'}}");
    let config = format!("service: app\nparameters:\n  p.*: {{type: integer, edit: {edit}}}");
    let setup = Setup::new(build, &config).setting("p.key", count);
    let lines = numbered(line, count * LINES_PER_EDITED_KEY);
    setup.0.write("app.conf", [start, &lines, end].concat());
    setup
}
