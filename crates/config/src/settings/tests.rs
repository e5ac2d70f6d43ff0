//! What is offered of a list, and what is said of the rest.

use std::sync::Arc;

use configurator_api::Scalar;

use super::*;
use crate::{Role, parse};

const CONFIG: &str = "
service: app
parameters:
  max_memory: {type: string, get: get, set: set}
  slow_micros: {type: integer, get: get, set: set}
settings:
  list: list
  each: {get: get, set: set, pattern: '[a-z %]*'}
  withhold: {it weakens durability: [fsync, '*SYNC_*']}
  aliases: {slower-than: slow_micros}
";
const LIST: &str = "\
a warning of the client's
log.min|type=integer|min=-1|max=18446744073709551615|unit=ms|description=Log slow ones|later=1
work-mem|type=integer|min=64|max=4096|unit=kB|suffixes=kB,MB|value=4MB
cost|type=real|min=0|max=1.79769e+308
DateStyle|type=enum|values=iso, read committed
mode|type=enum
log_all|type=boolean
log_prefix|type=string|value=
log_new|type=novel
fsync|type=boolean
wal_sync_delay|type=integer
debug|type=boolean|withheld=it is for developers
port|type=integer|restart=true
version|refused=it is read-only
max-memory|type=integer
slower-than|type=integer
old_cost|type=real|alias=cost
command|type=integer
command|type=string
-rf|type=integer
a;b|type=integer
";

fn offering(offer: &str) -> Service {
    let config = parse(&format!("{CONFIG}offer: {offer}"), Role::Sidecar).unwrap();
    let listing = Listing::parse(&LIST.replace('|', "\t")).unwrap();
    let offering = Offering::new(&config.services[0], &Arc::new(listing.settings)).unwrap();
    config.services[0].with_offered(Vec::new(), Some(Arc::new(offering)))
}

fn offered(offer: &str) -> String {
    let offering = offering(offer).offering.unwrap();
    let names = offering.catalog.parameters.iter();
    Vec::from_iter(names.map(|schema| schema.name.as_str())).join(" ")
}

#[test]
fn patterns_cover_numbers_and_choices_and_an_exact_name_the_rest() {
    assert_eq!(
        offered("all"),
        "DateStyle cost log.min log_all mode work-mem"
    );
    assert_eq!(offered("['LOG*', 'w*_*m']"), "log.min log_all work-mem");
    assert_eq!(
        offered("[fsync, log_prefix, debug, datestyle]"),
        "DateStyle debug fsync log_prefix"
    );
    assert_eq!(
        offered("[port, version, max-memory, slower-than, old_cost, command]"),
        ""
    );
}

#[test]
fn each_refusal_says_why() {
    let service = offering("[log*, cost]");
    for (name, words) in [
        ("port", "port changes only with a restart"),
        ("version", "cannot be set, since it is read-only"),
        (
            "fsync",
            "withheld, since it weakens durability; the service's owner can",
        ),
        ("wal_sync_delay", "weakens durability"),
        ("debug", "since it is for developers"),
        ("log_prefix", "free text"),
        ("log_new", "free text"),
        ("max-memory", "the same setting as `max_memory`"),
        ("slower-than", "the same setting as `slow_micros`"),
        ("old_cost", "the same setting as `cost`"),
        ("command", "lists it twice"),
        ("work-mem", "is not offered"),
        ("log_al", "did you mean `log_all`?"),
        ("Log-Prefix", "Log-Prefix is withheld"),
        ("prot", "did you mean `port`?"),
        ("a;b", "unknown parameter"),
    ] {
        let error = service.accept(name, &Scalar::Integer(1)).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn the_list_gives_each_setting_its_values() {
    let service = offering("[all, log_prefix]");
    for (name, good, bad) in [
        ("log.min", "9223372036854775807", "-2"),
        ("work-mem", "4MB", "5MB"),
        ("cost", "1000000.5", "-0.1"),
        ("DateStyle", "read committed", "sql"),
        ("mode", "FAST", "a b"),
        ("log_all", "off", "maybe"),
        ("log_prefix", "%m %p", "$(id)"),
    ] {
        let setting = service.listed_setting(name).unwrap();
        let accept = |text: &str| setting.schema.domain.accept(&Scalar::Text(text.to_owned()));
        assert!(accept(good).is_ok(), "{name}={good}");
        assert!(accept(bad).is_err(), "{name}={bad}");
    }
    let with_unit = service.listed_setting("log.min").unwrap();
    assert_eq!(with_unit.schema.description, "Log slow ones (in ms)");
}

#[test]
fn an_exact_name_that_cannot_be_offered_is_reported() {
    let service = offering("[fsyn, port, cost, max_memory, 'nothing_*']");
    assert_eq!(
        service.offering.unwrap().problems,
        [
            "`offer` names fsyn, which the program does not have; did you mean `fsync`?",
            "`offer` names port, which changes only with a restart of the program",
        ]
    );
}

#[test]
fn a_list_that_may_have_been_cut_is_refused() {
    assert!(Listing::parse(&"a\ttype=integer\n".repeat(4097)).is_err());
    assert!(Listing::parse(&"é".repeat(512 * 1024)).is_err());
}

#[test]
fn mistakes_in_the_config_are_named() {
    for (config, words) in [
        ("service: app\noffer: all", "cannot ask its program"),
        ("recipe: nginx\noffer: all", "cannot ask its program"),
        ("service: app\nsettings: {each: {}}", "needs `list`"),
        (
            "service: app\nsettings: {list: ls, each: {set: x}}",
            "to undo it",
        ),
        (
            "service: app\nsettings: {list: ls, each: {type: enum}}",
            "not for `each`",
        ),
        (&format!("{CONFIG}offer: a, b"), "write several as a list"),
        (&format!("{CONFIG}offer: true"), "write `offer: all`"),
    ] {
        let error = parse(config, Role::Sidecar).err().unwrap().message;
        assert!(error.contains(words), "{error}");
    }
}
