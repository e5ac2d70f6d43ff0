//! Tells a rotation of a SecretProviderClass from pods that merely come and go.
//!
//! A pod that starts is no change: some providers give each pod versions of its own, so each roll would cause the next.

use std::collections::BTreeSet;

use crate::model::{CsiMount, Seen};

/// The hashes to record of a class, and a mount that was rotated to a hash that is new.
pub fn find_rotation<'a>(
    before: Option<&Seen>,
    mounts: &[&'a CsiMount],
) -> (BTreeSet<String>, Option<&'a CsiMount>) {
    let all_hashes = mounts.iter().map(|mount| mount.hash.clone()).collect();
    let known = match before {
        Some(Seen::Mounts(known)) if !known.is_empty() => known,
        _ => return (all_hashes, None),
    };
    if mounts.is_empty() {
        return (known.clone(), None);
    }
    let mut hashes = BTreeSet::new();
    let mut rotated = None;
    for &mount in mounts {
        // A hash that only a new pod has is left out, so that it still counts when an older pod is rotated to it.
        if known.contains(&mount.hash) {
            hashes.insert(mount.hash.clone());
        } else if mount.rotated {
            hashes.insert(mount.hash.clone());
            rotated.get_or_insert(mount);
        }
    }
    if hashes.is_empty() {
        return (all_hashes, None);
    }
    (hashes, rotated)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hashes(letters: &str) -> BTreeSet<String> {
        letters.chars().map(String::from).collect()
    }

    /// The letter is the mount's hash, in upper case if it was rotated.
    fn mount(letter: char) -> CsiMount {
        CsiMount {
            class: "vault".into(),
            hash: letter.to_lowercase().collect(),
            rotated: letter.is_uppercase(),
        }
    }

    #[test]
    fn only_a_rotation_to_new_versions_is_a_change() {
        // What was recorded, what is mounted now, what is recorded next, and the hash that rolls.
        let table = [
            ("", "Ab", "ab", None),
            ("a", "aB", "ab", Some("b")),
            ("ab", "BB", "b", None),
            ("a", "ab", "a", None),
            ("a", "bc", "bc", None),
            ("a", "A", "a", None),
            ("a", "", "a", None),
        ];
        for (known, mounted, expected_hashes, expected_change) in table {
            let before = Seen::Mounts(hashes(known));
            let mounts: Vec<_> = mounted.chars().map(mount).collect();
            let mounts: Vec<_> = mounts.iter().collect();

            let (recorded, rotated) = find_rotation(Some(&before), &mounts);

            let change = rotated.map(|mount| mount.hash.as_str());
            assert_eq!(recorded, hashes(expected_hashes), "{known} then {mounted}");
            assert_eq!(change, expected_change, "{known} then {mounted}");
        }
    }
}
