mod batches;
mod examples;
mod properties;
mod readers;
mod twins;

use std::path::Path;

use configurator_api::Scalar;

use super::{Editor, Format, FormatError, Key, OriginalKey};

/// A file, a key, its new value, and the file after that.
type Edit = (&'static str, &'static str, &'static str, &'static str);

/// `a.b` has two parts, and `a/b.c` has `a` and `b.c`.
fn key(written: &str) -> Vec<String> {
    let separator = if written.contains('/') { '/' } else { '.' };
    written.split(separator).map(str::to_owned).collect()
}

fn text(value: &str) -> Scalar {
    Scalar::Text(value.to_owned())
}

/// Text, except that `5` and `true` have their types.
fn scalar(value: &str) -> Scalar {
    serde_json::from_str(value).unwrap_or_else(|_| text(value))
}

fn new_key(parts: &[String]) -> Key<'_> {
    let original = None;
    Key { parts, original }
}

/// One key at a time, in a file whose name tells nothing.
impl Format {
    fn editor(self) -> Editor {
        Editor::new(self, Path::new("file"))
    }

    fn get(self, file: &[u8], key: &[String]) -> Result<Option<String>, FormatError> {
        self.editor().get_all(file, &[new_key(key)]).remove(0)
    }

    fn set(self, file: &[u8], key: &[String], value: &Scalar) -> Result<Vec<u8>, FormatError> {
        Ok(self.editor().set_all(file, &[(new_key(key), value)])?.file)
    }

    fn original(self, file: &[u8], key: &[String]) -> Result<OriginalKey, FormatError> {
        let values = [(new_key(key), &Scalar::Integer(2))];
        Ok(self.editor().set_all(file, &values)?.originals.remove(0))
    }

    fn restore(
        self,
        file: &[u8],
        parts: &[String],
        original: &OriginalKey,
    ) -> Result<Vec<u8>, FormatError> {
        let original = Some(original);
        self.editor().restore_all(file, &[Key { parts, original }])
    }
}

/// Checks that each edit is refused with these words, and without any of the file's text.
fn assert_refused(cases: &[(Format, &str, &str, &str, &str)]) {
    for &(format, file, name, value, expected) in cases {
        let result = format.set(file.as_bytes(), &key(name), &scalar(value));
        let message = result.map(String::from_utf8).expect_err(file).to_string();
        assert!(message.contains(expected), "{file:?}: {message}");
        assert!(!message.contains("secret"), "{message}");
    }
}

/// Checks each edit and its undoing, also with CRLF and a byte order mark.
fn assert_edits(format: Format, edits: &[Edit]) {
    for &(before, name, value, after) in edits {
        assert_edit(format, before, name, value, after);
        if before.contains('\n') {
            let as_on_windows = |file: &str| format!("\u{feff}{}", file.replace('\n', "\r\n"));
            assert_edit(
                format,
                &as_on_windows(before),
                name,
                value,
                &as_on_windows(after),
            );
        }
    }
}

fn assert_edit(format: Format, before: &str, name: &str, value: &str, after: &str) {
    let key = key(name);
    let show =
        |result: Result<Vec<u8>, FormatError>| result.map(|file| String::from_utf8(file).unwrap());
    let edited = format.set(before.as_bytes(), &key, &scalar(value));
    assert_eq!(show(edited).as_deref(), Ok(after), "setting in {before:?}");
    let original = format.original(before.as_bytes(), &key).unwrap();
    for file in [after, before] {
        let restored = format.restore(file.as_bytes(), &key, &original);
        assert_eq!(show(restored).as_deref(), Ok(before), "restoring {file:?}");
    }
}
