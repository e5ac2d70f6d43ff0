//! `recipe: nginx`, against an nginx that knows nothing of the sidecar.

use std::{
    fs,
    io::{self, Write},
    net::TcpStream,
    process::Command,
};

use rustix::process::Signal;

use super::pod_with_recipe;
use crate::support::{
    Generic, Program, TestPod, eventually, eventually_eq, free_port, generic, get, wrapped,
};

const CONFIG: &str = "
recipe: nginx
with: {folder: FOLDER/run}
process: {name: '^nginx$', cmdline: 'master process .*FOLDER'}
drift: {every: 1s, action: repair}
";

const MAIN_FILE: &str = "daemon off;
pid FOLDER/nginx.pid;
error_log FOLDER/main.log warn; # not { a block
events {}
http {
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  access_log off;
  root www;
  include conf.d/*.conf;
}";

const SITE: &str = "server { listen 127.0.0.1:PORT; }\n";

/// Has no line break at its end, and words that only look like directives.
const PARTICULAR_SITE: &str = r#"limit_req_zone $server_port zone=own:1m rate=100000r/s;
map $uri $word { default "}"; error_log '{'; return ${uri}#; }
server{listen 127.0.0.1:PORT;default_type text/html;error_log FOLDER/server.log;
  location /own/ {
    error_log "FOLDER/location.log"
      crit;
    limit_req zone=own burst=1000 nodelay;
  }
}"#;

/// How nginx gets the folder `conf`, which only it can see, from the folder `image`.
const WRITABLE: &str = "mount -t tmpfs none conf; cp -a image/. conf";
const READ_ONLY: &str =
    "mount -t tmpfs none conf; cp -a image/. conf; mount -o remount,bind,ro conf";
const ONLY_A_PLACEHOLDER: &str =
    "mount -t tmpfs none conf; cp -a image/. conf; : >conf/conf.d/empty.conf
    mount --bind conf/conf.d/empty.conf conf/conf.d/empty.conf; mount -o remount,bind,ro conf";
const ONLY_AN_EMPTY_FOLDER: &str = "mount -t tmpfs none conf; cp -a image/. conf
    mount -t tmpfs none conf/conf.d; mount -o remount,bind,ro conf";
/// The sidecar does not know this file system to end with the pod.
const ON_A_LASTING_VOLUME: &str = "mount -t ramfs none conf; cp -a image/. conf";
/// As `WRITABLE`, and starts a copy of nginx whose `-V` does not list the debug log.
const WITHOUT_DEBUG_LOG: &str = r#"mount -t tmpfs none conf; cp -a image/. conf
    LC_ALL=C sed s/--with-debug/--with-other/ "$(command -v "$1")" >conf/nginx; chmod +x conf/nginx
    shift; set -- conf/nginx "$@""#;

struct Nginx {
    pod: TestPod,
    server: Option<Program>,
    port: u16,
    mounts: &'static str,
}

impl Nginx {
    fn new(mounts: &'static str, site: &str) -> Self {
        let nginx = Self {
            pod: pod_with_recipe(CONFIG),
            server: None,
            port: free_port(),
            mounts,
        };
        nginx.write("image/nginx.conf", MAIN_FILE);
        nginx.write("image/conf.d/site.conf", site);
        nginx.write("www/index.html", "hello");
        nginx.write("www/own/index.html", "hello");
        fs::create_dir(nginx.pod.path("conf")).unwrap();
        nginx
    }

    fn start(mut self) -> Self {
        self.pod.start_sidecar();
        self.start_server();
        self.expect_status("/", 200);
        self.pod.expect_service("Ready", "");
        self
    }

    fn start_server(&mut self) {
        let mut nginx = self.pod.command("nginx");
        nginx.args(["-e", "stderr", "-c", "conf/nginx.conf", "-p"]);
        nginx.arg(self.pod.root());
        let script = format!("{}; exec \"$@\"", self.mounts);
        let words = ["unshare", "--mount", "sh", "-ec", &script, "-"];
        let mut command = wrapped(&words, &nginx);
        self.server = Some(Program::start(command.current_dir(self.pod.root())));
    }

    fn write(&self, name: &str, text: &str) {
        let text = text
            .replace("FOLDER", self.pod.root().to_str().unwrap())
            .replace("PORT", &self.port.to_string());
        self.pod.write(name, text);
    }

    /// The path of a file of `conf`, as nginx has it.
    fn own_path(&self, name: &str) -> String {
        let pid = self.server.as_ref().unwrap().pid();
        format!("/proc/{pid}/root{}/{name}", self.pod.path("conf").display())
    }

    #[track_caller]
    fn expect_owners_files(&self, names: &[&str]) {
        for name in names {
            let held = fs::read_to_string(self.own_path(name)).unwrap();
            assert_eq!(held, self.pod.read(&format!("image/{name}")));
        }
    }

    #[track_caller]
    fn set(&self, parameter: &str, value: &str) {
        self.pod.apply(for_nginx(parameter, value));
        self.pod.expect_state(&name_for(parameter), "Applied");
    }

    #[track_caller]
    fn unset(&self, parameter: &str) {
        self.pod.delete(&name_for(parameter));
        self.pod.expect_undone(&name_for(parameter));
    }

    #[track_caller]
    fn expect_refusal(&self, parameter: &str, value: &str, words: &str) {
        self.pod.apply(for_nginx(parameter, value));
        let message = self.pod.expect_state(&name_for(parameter), "Failed");
        assert!(message.contains(words), "{message}");
        self.unset(parameter);
    }

    #[track_caller]
    fn expect_status(&self, path: &str, status: u16) {
        eventually_eq(
            || get(self.port, path).ok().map(|answer| answer.0),
            Some(status),
        );
    }

    /// Asks for a missing file, which is an `error`, and counts the lines about it. nginx logs before it answers.
    fn lines_for_an_error(&self, folder: &str, log: &str) -> usize {
        let count = || self.pod.read(log).matches("[error]").count();
        let before = count();
        assert_eq!(get(self.port, &format!("{folder}missing")).unwrap().0, 404);
        count() - before
    }

    /// A request that leads out of the root is logged at `info`.
    fn logs_info(&self, log: &str) -> bool {
        let count = || self.pod.read(log).matches("[info]").count();
        let before = count();
        assert_eq!(get(self.port, "/../").unwrap().0, 400);
        count() > before
    }

    #[track_caller]
    fn expect_reading(&self, parameter: &str, value: &str) {
        let reading = || {
            let report = self.pod.report();
            let mut values = report["services"][0]["readings"]["values"]
                .as_array()?
                .iter();
            let reading = values.find(|reading| reading["name"] == parameter)?;
            Some(reading["value"].as_str()?.to_owned())
        };
        eventually_eq(reading, Some(value.to_owned()));
    }
}

fn name_for(parameter: &str) -> String {
    parameter.replace('_', "-")
}

fn for_nginx(parameter: &str, value: &str) -> Generic {
    let generic = generic(&name_for(parameter)).service("nginx");
    generic.set(parameter, value)
}

#[test]
fn the_level_is_the_owners_until_it_is_set_and_the_log_always_is() {
    let nginx = Nginx::new(WRITABLE, SITE).start();
    nginx.expect_reading("log_level", "warn");
    nginx.expect_owners_files(&["nginx.conf", "conf.d/site.conf"]);
    assert!(!nginx.logs_info("main.log"));

    nginx.set("log_level", "info");
    assert!(nginx.logs_info("main.log"));
    assert_eq!(nginx.lines_for_an_error("/", "main.log"), 1);

    nginx.unset("log_level");
    assert!(!nginx.logs_info("main.log"));
    assert_eq!(nginx.lines_for_an_error("/", "main.log"), 1);
    nginx.expect_reading("log_level", "warn");
    nginx.expect_owners_files(&["nginx.conf", "conf.d/site.conf"]);
}

#[test]
fn values_reach_servers_and_locations_with_their_own_log_and_limit() {
    let nginx = Nginx::new(WRITABLE, "");
    // As in Debian's sites-enabled. Its target exists only for nginx.
    nginx.write("image/available/site", PARTICULAR_SITE);
    let link = nginx.pod.path("image/conf.d/linked.conf");
    std::os::unix::fs::symlink(nginx.pod.path("conf/available/site"), link).unwrap();
    let nginx = nginx.start();
    assert_eq!(nginx.lines_for_an_error("/own/", "location.log"), 0);

    nginx.set("log_level", "info");
    assert!(nginx.logs_info("server.log"));
    assert_eq!(nginx.lines_for_an_error("/own/", "location.log"), 1);

    nginx.set("rate_limit", "1");
    nginx.expect_status("/", 503);
    nginx.expect_status("/own/", 503);
    nginx.unset("rate_limit");

    nginx.set("maintenance", "true");
    let page = (503, "Down for maintenance\n".to_owned());
    assert_eq!(get(nginx.port, "/own/").unwrap(), page);
    nginx.unset("maintenance");

    nginx.unset("log_level");
    assert_eq!(nginx.lines_for_an_error("/own/", "location.log"), 0);
    nginx.expect_owners_files(&["nginx.conf", "available/site"]);
}

#[test]
fn a_value_comes_back_after_a_restart_and_after_the_owners_reload_of_new_files() {
    let mut nginx = Nginx::new(WRITABLE, SITE).start();
    nginx.set("maintenance", "true");

    nginx.server.as_mut().unwrap().terminate();
    nginx.start_server();
    nginx.expect_status("/", 503);
    nginx.pod.expect_state("maintenance", "Applied");

    let new_port = free_port();
    let new_site = SITE.replace("PORT", &new_port.to_string());
    // A drift check would outlive a killed sidecar, and could put the block back before nginx reads the file.
    nginx.pod.sidecar.as_mut().unwrap().terminate();
    fs::write(nginx.own_path("conf.d/site.conf"), &new_site).unwrap();
    nginx.server.as_ref().unwrap().signal(Signal::HUP);
    nginx.port = new_port;
    nginx.expect_status("/", 200);
    nginx.pod.start_sidecar();
    nginx.expect_status("/", 503);

    nginx.unset("maintenance");
    nginx.expect_status("/", 200);
    let site = fs::read_to_string(nginx.own_path("conf.d/site.conf")).unwrap();
    assert_eq!(site, new_site);
}

#[test]
fn new_files_get_the_blocks_before_their_owner_reloads() {
    let mut nginx = Nginx::new(WRITABLE, SITE).start();
    nginx.set("maintenance", "true");

    let new_port = free_port();
    let new_site = SITE.replace("PORT", &new_port.to_string());
    let (draft, site) = (nginx.own_path("draft"), nginx.own_path("conf.d/site.conf"));
    fs::write(&draft, &new_site).unwrap();
    fs::rename(&draft, &site).unwrap();
    eventually("the block is back", || {
        fs::read_to_string(&site).unwrap().contains("return 503")
    });
    nginx.pod.kill_sidecar();
    nginx.server.as_ref().unwrap().signal(Signal::HUP);
    nginx.port = new_port;
    nginx.expect_status("/", 503);

    nginx.pod.start_sidecar();
    nginx.unset("maintenance");
    nginx.expect_status("/", 200);
    assert_eq!(fs::read_to_string(&site).unwrap(), new_site);
}

#[test]
fn debug_is_refused_by_a_build_without_the_debug_log() {
    let nginx = Nginx::new(WITHOUT_DEBUG_LOG, SITE).start();
    nginx.expect_refusal("log_level", "debug", "Set log_level=info");
    nginx.expect_owners_files(&["nginx.conf", "conf.d/site.conf"]);

    nginx.set("log_level", "info");
    assert!(nginx.logs_info("main.log"));
}

#[test]
fn clients_at_the_kubelets_address_do_not_use_up_the_rate_of_its_probes() {
    let nginx = Nginx::new(WRITABLE, SITE).start();
    nginx.set("rate_limit", "1");
    nginx.expect_status("/", 429);

    let mut probe = TcpStream::connect(("127.0.0.1", nginx.port)).unwrap();
    let request = b"GET / HTTP/1.0\r\nUser-Agent: kube-probe/1.34\r\n\r\n";
    probe.write_all(request).unwrap();
    let answer = io::read_to_string(probe).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
}

#[test]
fn a_rate_limit_works_where_the_owner_sizes_the_maps() {
    let site = format!("map_hash_bucket_size 128;\n{SITE}");
    let nginx = Nginx::new(WRITABLE, &site).start();
    nginx.set("rate_limit", "1");
    nginx.expect_status("/", 429);
}

#[test]
fn braces_in_long_strings_and_comments_of_lua_are_text() {
    let site = r#"server {
      content_by_lua_block { ngx.say([[ } it's ]], #"}") --[==[ ]]
        } { {
      ]==] local empty = {} }
    }
    server {}"#;
    let mut scan = Command::new("sh");
    let script =
        r#". config/functions/nginx-scan.sh; printf '%s\n' "$1" | directives site | cut -f 1-3"#;
    let scanned = scan.args(["-ec", script, "-", site]).output().unwrap();
    assert_eq!(
        String::from_utf8(scanned.stdout).unwrap(),
        "open\tserver\t1\nclose\nopen\tserver\t6\nclose\n"
    );
}

#[test]
fn a_value_that_is_deleted_while_the_sidecar_is_down_is_taken_out() {
    let mut nginx = Nginx::new(WRITABLE, SITE).start();
    nginx.set("maintenance", "true");

    nginx.pod.kill_sidecar();
    nginx.pod.delete("maintenance");
    nginx.pod.start_sidecar();

    nginx.expect_status("/", 200);
    nginx.expect_owners_files(&["nginx.conf", "conf.d/site.conf"]);
}

#[test]
fn a_value_is_not_applied_while_nginx_refuses_the_owners_files() {
    let nginx = Nginx::new(WRITABLE, SITE);
    let config = nginx.pod.read("config.yaml");
    let short_verify = "verify: {run: require_loaded, timeout: 5s}";
    nginx.write("config.yaml", &format!("{config}{short_verify}"));
    let nginx = nginx.start();
    nginx.expect_reading("log_level", "warn");
    fs::write(nginx.own_path("conf.d/broken.conf"), "no_such_directive;").unwrap();

    nginx.expect_refusal("maintenance", "true", "has not loaded the new config");

    nginx.expect_status("/", 200);
    nginx.expect_owners_files(&["nginx.conf", "conf.d/site.conf"]);
}

#[test]
fn a_config_that_must_not_be_written_refuses_each_value() {
    for mounts in [READ_ONLY, ON_A_LASTING_VOLUME] {
        let nginx = Nginx::new(mounts, SITE).start();
        nginx.expect_refusal("log_level", "info", "conf/nginx.conf:5");
        nginx.expect_refusal("rate_limit", "1", "run/http*.conf;");
        nginx.expect_refusal("maintenance", "true", "conf.d/site.conf:1");
        nginx.expect_owners_files(&["nginx.conf", "conf.d/site.conf"]);
    }
}

#[test]
fn a_placeholder_takes_what_every_server_inherits() {
    let nginx = Nginx::new(ONLY_A_PLACEHOLDER, SITE).start();
    nginx.set("log_level", "info");
    assert!(nginx.logs_info("main.log"));
    nginx.set("rate_limit", "1");
    nginx.expect_status("/", 429);
    nginx.expect_refusal("maintenance", "true", "run/server*.conf;");

    nginx.unset("log_level");
    nginx.unset("rate_limit");
    assert_eq!(fs::read(nginx.own_path("conf.d/empty.conf")).unwrap(), b"");
}

#[test]
fn a_placeholder_refuses_what_a_server_would_not_inherit() {
    let nginx = Nginx::new(ONLY_A_PLACEHOLDER, PARTICULAR_SITE).start();
    nginx.expect_refusal("log_level", "info", "the error_log at");
    nginx.expect_refusal(
        "rate_limit",
        "1",
        "site.conf:4, which has its own limit_req",
    );
}

#[test]
fn a_file_is_added_to_an_included_folder_and_removed_again() {
    let nginx = Nginx::new(ONLY_AN_EMPTY_FOLDER, "");
    let with_site = MAIN_FILE.replace("root www;", &format!("root www; {SITE}"));
    nginx.write("image/nginx.conf", &with_site);
    let nginx = nginx.start();

    nginx.set("rate_limit", "1");
    nginx.expect_status("/", 429);

    nginx.unset("rate_limit");
    assert_eq!(fs::read_dir(nginx.own_path("conf.d")).unwrap().count(), 0);
}

#[test]
fn a_drop_in_that_includes_both_files_in_the_http_block_works() {
    let nginx = Nginx::new(READ_ONLY, SITE);
    let drop_in = "include FOLDER/run/http*.conf;\ninclude FOLDER/run/server*.conf;\n";
    nginx.write("image/conf.d/configurator.conf", drop_in);
    let config = nginx.pod.read("config.yaml");
    let removal = "remove: [maintenance, maintenance_message]";
    nginx.write("config.yaml", &format!("{config}{removal}"));
    let nginx = nginx.start();

    nginx.set("log_level", "info");
    assert!(nginx.logs_info("main.log"));
    nginx.set("rate_limit", "1");
    nginx.expect_status("/", 429);

    nginx.unset("rate_limit");
    eventually("no refusal", || {
        (0..20).all(|_| get(nginx.port, "/").unwrap().0 == 200)
    });
}
