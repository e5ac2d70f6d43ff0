//! Runs a filter only if what it will make fits within the limits.

use minijinja::{
    Error, ErrorKind, State, Value,
    value::{Kwargs, Rest, ValueKind, ValueOrKwargs},
};

use super::{
    cost::{
        REWRITTEN_BYTES_PER_STEP, SCANNED_BYTES_PER_STEP, comparison_steps, escaped_length,
        indentation_length, item_count, printed_length, take_steps, text_length,
    },
    meter::{ITEM_BYTES, Meter, PAIR_BYTES, measure, untracked_bytes},
    size::Collection,
};

const ESCAPED_IN_HTML: &[u8] = b"<>&\"'/";
const ESCAPED_IN_JSON: &[u8] = b"<>&'";

/// What a filter gives back.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// A number, a part of its input, or a value that the filter has counted itself.
    Counted,
    /// A new text, or a new list of some of its input.
    Subset,
    /// A new list that may be larger than its input.
    Growth,
}

struct FilterCall<'a> {
    name: &'a str,
    /// The piped value, then the arguments.
    values: &'a [Value],
}

/// Takes the filter's name as its last argument.
pub fn guarded_filter(
    state: &mut State<'_, '_>,
    values: Rest<ValueOrKwargs>,
) -> Result<Value, Error> {
    let mut values = values.into_values();
    let name = values.pop().unwrap_or_default();
    let name = name.as_str().unwrap_or_default();
    FilterCall {
        name,
        values: &values,
    }
    .run(state)
}

impl FilterCall<'_> {
    fn run(&self, state: &mut State<'_, '_>) -> Result<Value, Error> {
        let outcome = self.check(state)?;
        // Within `autoescape`, some filters pass their input through the formatter.
        Meter::of(state).begin_capture();
        let result = self.apply(state)?;
        let meter = Meter::of(state);
        meter.end_capture();
        if outcome == Outcome::Counted {
            return Ok(result);
        }
        let result = meter.adopt(result)?;
        if result.as_object().is_some() {
            take_steps(state, item_count(&result) / 2)?;
        }
        if outcome == Outcome::Growth {
            measure(state, &result, 0)?;
        }
        Ok(result)
    }

    fn apply(&self, state: &mut State<'_, '_>) -> Result<Value, Error> {
        if self.name == "map"
            && let [input, filter, arguments @ ..] = self.values
            && let Some(filter) = filter.as_str()
            && !input.is_undefined()
        {
            return map_filter(state, input, filter, arguments);
        }
        match state.apply_filter(self.name, self.values) {
            Err(error) if error.kind() == ErrorKind::UnknownFilter && error.detail().is_none() => {
                Err(Error::new(
                    error.kind(),
                    format!("filter {} is unknown", self.name),
                ))
            }
            result => result,
        }
    }

    fn input(&self) -> &Value {
        self.values.first().unwrap_or(&Value::UNDEFINED)
    }

    /// An argument that is given at this position, counted from one, or by this keyword.
    fn argument(&self, position: usize, keyword: &str) -> Option<Value> {
        match self.values.get(position) {
            Some(value) if !value.is_kwargs() => Some(value.clone()),
            _ => self.keyword(keyword),
        }
    }

    fn keyword(&self, keyword: &str) -> Option<Value> {
        let keywords = self.values.last().filter(|last| last.is_kwargs())?;
        keywords.as_object()?.get_value_by_str(keyword)
    }

    fn number(&self, position: usize, keyword: &str) -> Option<usize> {
        self.argument(position, keyword)?.as_usize()
    }

    /// Fails if the filter would go over a limit.
    fn check(&self, state: &mut State<'_, '_>) -> Result<Outcome, Error> {
        let input = self.input();
        let count = item_count(input);
        let (bytes, outcome) = match self.name {
            "abs" | "attr" | "bool" | "count" | "d" | "default" | "first" | "float" | "int"
            | "last" | "length" | "round" => return Ok(Outcome::Counted),
            "min" | "max" => {
                self.take_sorting_steps(state)?;
                return Ok(Outcome::Counted);
            }
            "reverse" if input.as_str().is_some() => return self.check_text_filter(state),
            "list" | "reverse" => (count * ITEM_BYTES, Outcome::Subset),
            "items" => (count * PAIR_BYTES, Outcome::Subset),
            "select" | "reject" | "selectattr" | "rejectattr" => {
                if let [_, .., operand] = self.values {
                    let steps = comparison_steps(state, operand)?;
                    take_steps(state, steps.saturating_mul(count) / 4)?;
                }
                (count * ITEM_BYTES, Outcome::Subset)
            }
            "sort" | "unique" | "dictsort" | "groupby" => {
                self.take_sorting_steps(state)?;
                let outcome = if self.name == "groupby" {
                    Outcome::Growth
                } else {
                    Outcome::Subset
                };
                (count * PAIR_BYTES, outcome)
            }
            "map" if self.keyword("attribute").is_some() && self.keyword("default").is_none() => {
                (count * ITEM_BYTES, Outcome::Subset)
            }
            "map" => (count * ITEM_BYTES, Outcome::Growth),
            "chain" | "zip" => {
                let total: usize = self.values.iter().map(item_count).sum();
                (total * 2 * ITEM_BYTES, Outcome::Growth)
            }
            "batch" | "slice" => {
                let pads = self.name == "slice" || self.values.len() > 2;
                let padding = if pads {
                    self.number(1, "count").unwrap_or(0)
                } else {
                    0
                };
                (
                    count.saturating_add(padding).saturating_mul(PAIR_BYTES),
                    Outcome::Growth,
                )
            }
            "sum" => (self.sum_bytes(state)?, Outcome::Growth),
            _ => return self.check_text_filter(state),
        };
        Meter::of(state).reserve(bytes)?;
        Ok(outcome)
    }

    /// The engine takes one step for a comparison, however large the two values are.
    fn take_sorting_steps(&self, state: &mut State<'_, '_>) -> Result<(), Error> {
        let input = self.input();
        // Only a list that the template has built can be larger than the memory that it takes.
        if input.downcast_object_ref::<Collection>().is_none() && !input.is_tuple() {
            return Ok(());
        }
        // Each comparison of texts makes lower-case copies of both.
        let longest = input
            .try_iter()?
            .map(|item| text_length(&item))
            .max()
            .unwrap_or(0);
        let steps = comparison_steps(state, input)? / 8
            + item_count(input) * (longest / SCANNED_BYTES_PER_STEP);
        take_steps(state, steps)
    }

    /// With a `start`, `sum` also joins lists, tuples and texts, and copies the last two for each item.
    fn sum_bytes(&self, state: &mut State<'_, '_>) -> Result<usize, Error> {
        let start = match self.argument(2, "start") {
            Some(start) if !start.is_number() => start,
            _ => return Ok(0),
        };
        let size = measure(state, self.input(), 0)?.plus(measure(state, &start, 0)?)?;
        let bytes = match start.kind() {
            ValueKind::String => size.text_bytes,
            _ => size.items * ITEM_BYTES,
        };
        take_steps(
            state,
            item_count(self.input()) * (bytes / SCANNED_BYTES_PER_STEP / 16),
        )?;
        Ok(bytes)
    }

    /// For a filter that reads its input and its arguments as texts, whatever they are.
    fn check_text_filter(&self, state: &mut State<'_, '_>) -> Result<Outcome, Error> {
        for argument in self.values.iter().skip(1) {
            printed_length(state, argument)?;
        }
        let length = match self.name {
            "join" => self.joined_length(state)?,
            _ => self.result_length(state)?,
        };
        Meter::of(state).reserve_text(length)?;
        take_steps(state, length / REWRITTEN_BYTES_PER_STEP)?;
        match self.name {
            "fromjson" | "fromyaml" => Ok(Outcome::Counted),
            _ => Ok(Outcome::Subset),
        }
    }

    /// At most about how much text the filter makes.
    fn result_length(&self, state: &mut State<'_, '_>) -> Result<usize, Error> {
        let input = self.input();
        let length = printed_length(state, input)?;
        let printed;
        let text = match input.as_str() {
            Some(text) => text,
            None => {
                printed = input.to_string();
                &printed
            }
        };
        let growth = match self.name {
            // The upper case of some letters is three letters.
            "upper" | "lower" | "title" | "capitalize" if !text.is_ascii() => 2 * length,
            "b64encode" => length / 3,
            "escape" | "e" => return escaped_length(state, input, ESCAPED_IN_HTML),
            "pprint" => return self.serialized_length(state, b"", 4),
            "tojson" => {
                let indent = self.argument(1, "indent");
                let width = indent.map_or(0, |width| width.as_usize().unwrap_or(2));
                return self.serialized_length(state, ESCAPED_IN_JSON, width);
            }
            "indent" => {
                let lines = text.matches('\n').count() + 1;
                lines.saturating_mul(self.number(1, "width").unwrap_or(4))
            }
            "replace" => self.replace_growth(text),
            "format" => self.format_growth(state, text)?,
            "split" | "lines" => {
                Meter::of(state).reserve(length + self.count_parts(text) * ITEM_BYTES)?;
                0
            }
            "trim" => {
                let characters = self.values.get(1).map_or(0, text_length);
                take_steps(state, length * characters / SCANNED_BYTES_PER_STEP)?;
                0
            }
            _ => 0,
        };
        Ok(length.saturating_add(growth))
    }

    fn serialized_length(
        &self,
        state: &mut State<'_, '_>,
        escaped: &[u8],
        indent: usize,
    ) -> Result<usize, Error> {
        let length = escaped_length(state, self.input(), escaped)?;
        let indentation = indentation_length(state, self.input(), indent)?;
        Ok(length.saturating_add(indentation).saturating_add(indent))
    }

    fn joined_length(&self, state: &mut State<'_, '_>) -> Result<usize, Error> {
        let mut items = self.input().clone();
        let separator = match self.argument(1, "d") {
            Some(separator) => printed_length(state, &separator)?,
            None => 0,
        };
        let separators = item_count(&items)
            .saturating_sub(1)
            .saturating_mul(separator);
        if let Some(text) = items.as_str() {
            return Ok(separators.saturating_add(text.len()));
        }
        if let Some(attribute) = self.argument(2, "attribute") {
            let keywords =
                Kwargs::from_iter([("attribute", attribute), ("default", Value::from(""))]);
            items = state
                .apply_filter("map", &[items, keywords.into()])
                .unwrap_or_default();
        }
        let mut length = separators;
        for item in items.try_iter().into_iter().flatten() {
            length = length.saturating_add(printed_length(state, &item)?);
        }
        Ok(length)
    }

    fn replace_growth(&self, text: &str) -> usize {
        let [_, old, new, ..] = self.values else {
            return 0;
        };
        let old = old.to_string();
        let growth_each = new.to_string().len().saturating_sub(old.len());
        let most = self.number(3, "count").unwrap_or(usize::MAX);
        match growth_each {
            0 => 0,
            _ => text.matches(&old).take(most).count() * growth_each,
        }
    }

    fn format_growth(&self, state: &State<'_, '_>, format: &str) -> Result<usize, Error> {
        // A format that is marked safe has its arguments escaped.
        let escaped = if self.input().is_safe() {
            ESCAPED_IN_HTML
        } else {
            b""
        };
        let mut arguments = 0;
        for argument in self.values.iter().skip(1) {
            arguments += escaped_length(state, argument, escaped)?;
        }
        // `%(name)s` can take the same argument many times.
        let mut growth = arguments * format.matches("%(").count().max(1);
        for specifier in format.split('%').skip(1) {
            growth = growth.saturating_add(width_and_precision(specifier));
        }
        Ok(growth)
    }

    fn count_parts(&self, text: &str) -> usize {
        if self.name == "lines" {
            return text.matches('\n').count() + 1;
        }
        match self.values.get(1) {
            Some(separator) if !separator.is_none() && !separator.is_undefined() => {
                let most = self
                    .values
                    .get(2)
                    .and_then(Value::as_usize)
                    .unwrap_or(usize::MAX);
                text.matches(&separator.to_string()).take(most).count() + 1
            }
            _ => text.split_whitespace().count(),
        }
    }
}

/// The sum of the two numbers in what follows a `%`, such as `(name)-10.3f`.
fn width_and_precision(specifier: &str) -> usize {
    let after_name = match specifier.split_once(')') {
        Some((_, rest)) if specifier.starts_with('(') => rest,
        _ => specifier,
    };
    let after_flags = after_name.trim_start_matches(['#', '0', '-', ' ', '+']);
    let mut numbers =
        after_flags.split(|character: char| !character.is_ascii_digit() && character != '.');
    let numbers = numbers.next().unwrap_or_default().split('.');
    numbers
        .map(|number| number.parse().unwrap_or(0))
        .fold(0, usize::saturating_add)
}

/// `input | map(name, arguments)`. The engine's own `map` would run the filter without its guard.
fn map_filter(
    state: &mut State<'_, '_>,
    input: &Value,
    name: &str,
    arguments: &[Value],
) -> Result<Value, Error> {
    let mut results = Vec::new();
    let mut bytes = 0;
    for item in input.try_iter()?.checked() {
        let mut values = vec![item?];
        values.extend_from_slice(arguments);
        let result = FilterCall {
            name,
            values: &values,
        }
        .run(state)?;
        take_steps(state, 4 + text_length(&values[0]) / SCANNED_BYTES_PER_STEP)?;
        bytes += untracked_bytes(&result);
        Meter::of(state).reserve(bytes)?;
        results.push(result);
    }
    Ok(Value::from(results))
}
