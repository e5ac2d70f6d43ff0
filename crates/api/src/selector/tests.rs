use configurator_util::testing::seeded;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use proptest::prelude::*;

use super::*;

#[test]
fn selects_as_kubernetes_does() {
    let labels = Labels::from([
        ("app".into(), "web".into()),
        ("x.io/tier".into(), String::new()),
    ]);
    let table = [
        ("", true),
        ("app=web", true),
        (" app == web , x.io/tier= ", true),
        ("app=db", false),
        ("app!=db,zone!=a", true),
        ("app in (db, web),zone notin (a)", true),
        ("zone in (a)", false),
        ("x.io/tier,!zone", true),
        ("!app", false),
    ];
    for (text, selected) in table {
        let selector: Selector = text.parse().unwrap();
        assert_eq!(selector.matches(&labels), selected, "{text}");
    }
}

#[test]
fn refuses_illegal_text() {
    for text in [
        "app=web,",
        "=web",
        "app:web",
        "app in (a",
        "app of (a)",
        "a=b=c",
        "a b",
        "a/b/c=d",
    ] {
        assert!(text.parse::<Selector>().is_err(), "{text}");
    }
}

const TERM: &str = "(!?[ab]|[ab](=|==|!=)[xy]?|[ab] (in|notin) \\([xy](, ?[xy])?\\))";

#[test]
fn two_values_for_one_key_both_reach_the_object() {
    let selector: Selector = "app=web,app=db".parse().unwrap();
    let from_object = Selector::try_from(LabelSelector::from(&selector)).unwrap();
    assert_eq!(from_object.to_string(), "app=web,app in (db)");
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn every_form_selects_the_same(
        terms in prop::collection::vec(TERM, 0..4),
        labels in prop::collection::btree_map("[ab]", "[xy]?", 0..3),
    ) {
        let selector: Selector = terms.join(",").parse().unwrap();
        let all_terms_match = terms.iter().all(|term| term.parse::<Selector>().unwrap().matches(&labels));
        prop_assert_eq!(selector.matches(&labels), all_terms_match);

        let from_object = Selector::try_from(LabelSelector::from(&selector)).unwrap();
        prop_assert_eq!(from_object.matches(&labels), all_terms_match);
    }

    #[test]
    fn what_is_accepted_survives_printing(text in "([ab/.,=!() é]| in | notin ){0,10}") {
        if let Ok(selector) = text.parse::<Selector>() {
            prop_assert_eq!(selector.to_string().parse(), Ok(selector));
        }
    }
}
