use super::{Comparison::*, *};

const TEXT: Domain = Domain::text(None);

#[track_caller]
fn expect(expected: Comparison, pairs: &[(&str, &str)]) {
    for (a, b) in pairs {
        assert_eq!(compare(&TEXT, a, b), expected, "{a} and {b}");
        assert_eq!(compare(&TEXT, b, a), expected, "{b} and {a}");
    }
}

#[test]
fn other_spellings_of_a_value_are_the_same() {
    let pairs = [
        ("debug", "DEBUG\r\n"),
        ("debug", "\"debug\""),
        ("0.5", "0.500000"),
        ("0.1", "0.100000001"),
        ("1000000", "1e+06"),
        ("5", "5.0"),
        ("true", "ON"),
        ("yes", "1"),
        ("false", "0"),
        ("64mb", "67108864"),
        ("64m", "64000000"),
        ("64MB", "65536kB"),
        ("1.5 GiB", "1536Mi"),
        ("60s", "1min"),
        ("90s", "1m30s"),
        ("1h", "1h0m0s"),
        ("250ms", "0.25s"),
        ("0", "0ms"),
    ];
    expect(Same, &pairs);
}

#[test]
fn other_values_are_different() {
    let pairs = [
        ("100000", "100"),
        ("9007199254740993", "9007199254740992"),
        ("0.5", "0.6"),
        ("on", "0"),
        ("64mb", "1073741824"),
        ("64mb", "33554432"),
        ("64mb", "0"),
        ("64Mi", "64000000"),
        ("64MB", "4MB"),
        ("1GB", "512MB"),
        ("60s", "2min"),
        ("1h30m", "1h"),
        ("1h30m", "2h30m"),
        ("60s", "45"),
        ("250ms", "-1"),
        ("10r/s", "20r/s"),
        ("debug", ""),
    ];
    expect(Different, &pairs);
}

#[test]
fn an_unknown_unit_or_word_may_be_either() {
    let alike = [
        ("64MB", "65536"),
        ("64MB", "8192"),
        ("60s", "60000"),
        ("250", "250ms"),
        ("50%", "50"),
        ("warn", "WARNING"),
        ("allkeys-lru", "ALLKEYS_LRU"),
        ("KEA", "AKE"),
        ("a,b", "b, a"),
        ("none", ""),
    ];
    let unlike = [
        ("debug", "info"),
        ("debug", "10"),
        ("a", "a,b"),
        ("0", "unlimited"),
        ("50%", "0.7"),
        ("10.0.0.1", "10.0.0.2"),
        ("nan", "inf"),
        ("é", "1é"),
    ];
    expect(CannotTell, &alike);
    expect(CannotTell, &unlike);
    for (value, printed) in alike {
        assert!(resembles(value, printed), "{value} and {printed}");
    }
    for (value, printed) in unlike {
        assert!(!resembles(value, printed), "{value} and {printed}");
    }
}

#[test]
fn another_value_of_an_enum_is_different() {
    let values = ["debug", "info", "warn", "warning"]
        .map(String::from)
        .into();
    let levels = Domain::Enum { values };
    assert_eq!(compare(&levels, "debug", "INFO"), Different);
    assert_eq!(compare(&levels, "debug", "FINE"), CannotTell);
    assert_eq!(compare(&levels, "warn", "warning"), CannotTell);
}
