//! The functions that run before and after an instruction, and those that stand in for the engine's own.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use minijinja::{
    Environment, Error, ErrorKind, State, Value, functions, tests,
    value::{FunctionArgs, Rest, ValueKind, ValueOrKwargs},
};

use super::{
    cost::{
        REWRITTEN_BYTES_PER_STEP, SCANNED_BYTES_PER_STEP, comparison_steps, escaped_length,
        indentation_length, item_count, printed_length, take_steps, text_length,
    },
    filter_guard::guarded_filter,
    limit::Limit,
    meter::{ITEM_BYTES, Meter, PAIR_BYTES, measure},
    size::{Collection, Namespace},
};

// No template can write these names, so none can shadow or call a guard.
pub const BEFORE_ADD: &str = "<before +>";
pub const BEFORE_MULTIPLY: &str = "<before *>";
pub const BEFORE_CONCAT: &str = "<before ~>";
pub const BEFORE_COMPARE: &str = "<before ==>";
pub const BEFORE_IN: &str = "<before in>";
pub const BEFORE_INDEX: &str = "<before index>";
pub const BEFORE_SCAN: &str = "<before scan>";
pub const BEFORE_SLICE: &str = "<before slice>";
pub const BEFORE_ITERATE: &str = "<before iterate>";
pub const BEFORE_CHANGED: &str = "<before loop.changed>";
pub const BEFORE_CYCLE: &str = "<before loop.cycle>";
pub const BEFORE_CAPTURE: &str = "<before capture>";
pub const BEFORE_TEXT: &str = "<before text>";
pub const AFTER_OPERATOR: &str = "<after operator>";
pub const AFTER_LITERAL: &str = "<after literal>";
pub const AFTER_SUBSET: &str = "<after subset>";
pub const AFTER_CAPTURE: &str = "<after capture>";
pub const ASSIGN: &str = "<assign>";
pub const FILTER: &str = "<filter>";

/// The engine copies a sum of lists once in this many additions.
const ADDITIONS_PER_COPY: usize = 32;

type Operands<'a> = &'a mut [Value];

pub fn register(environment: &mut Environment<'_>) {
    add_operand_guard(environment, BEFORE_ADD, before_add);
    add_operand_guard(environment, BEFORE_MULTIPLY, before_multiply);
    add_operand_guard(environment, BEFORE_CONCAT, before_concat);
    add_operand_guard(environment, BEFORE_COMPARE, before_compare);
    add_operand_guard(environment, BEFORE_IN, before_in);
    add_operand_guard(environment, BEFORE_INDEX, before_index);
    add_operand_guard(environment, BEFORE_SCAN, before_scan);
    add_operand_guard(environment, BEFORE_SLICE, before_slice);
    add_operand_guard(environment, BEFORE_ITERATE, before_iterate);
    add_operand_guard(environment, BEFORE_CHANGED, before_changed);
    add_operand_guard(environment, BEFORE_CYCLE, before_cycle);
    environment.add_function(BEFORE_CAPTURE, before_capture);
    environment.add_function(BEFORE_TEXT, before_text);
    environment.add_function(AFTER_OPERATOR, after_operator);
    environment.add_function(AFTER_LITERAL, after_literal);
    environment.add_function(AFTER_SUBSET, after_subset);
    environment.add_function(AFTER_CAPTURE, after_capture);
    environment.add_function(ASSIGN, assign);
    environment.add_filter(FILTER, guarded_filter);

    environment.add_function("namespace", namespace);
    environment.add_function("debug", debug);
    // `select` and `reject` run tests too, so these cannot be guarded at their instructions.
    environment.add_test("in", is_in);
    environment.add_test("startingwith", is_starting_with);
    environment.add_test("endingwith", is_ending_with);
}

/// Adds a guard that takes an instruction's operands off the stack, and gives them back for `UnpackList`.
fn add_operand_guard(
    environment: &mut Environment<'_>,
    name: &'static str,
    guard: fn(&mut State<'_, '_>, Operands<'_>) -> Result<(), Error>,
) {
    let function = move |state: &mut State<'_, '_>,
                         operands: Rest<ValueOrKwargs>|
          -> Result<Vec<Value>, Error> {
        let mut operands = operands.into_values();
        guard(state, &mut operands)?;
        // `UnpackList` leaves the first item on top.
        operands.reverse();
        Ok(operands)
    };
    environment.add_function(name, function);
}

fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

fn before_add(state: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    Meter::of(state).begin_capture();
    let [left, right] = operands else {
        return Ok(());
    };
    if !is_list(left) || !is_list(right) {
        return Ok(Meter::of(state).reserve_text(text_length(left) + text_length(right))?);
    }
    let count = item_count(left) + item_count(right);
    Meter::of(state).reserve_items(count, ITEM_BYTES)?;
    take_steps(state, count / ADDITIONS_PER_COPY)?;
    let size = measure(state, left, 0)?.plus(measure(state, right, 0)?)?;
    Meter::of(state).size_of_sum = Some(size);
    // The engine keeps a sum of sums shallow, but only if it can see that they are sums.
    *left = Collection::unwrap_value(left);
    *right = Collection::unwrap_value(right);
    Ok(())
}

fn before_multiply(state: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    let meter = Meter::of(state);
    meter.begin_capture();
    let [left, right] = operands else {
        return Ok(());
    };
    for (repeated, times) in [(&*left, &*right), (&*right, &*left)] {
        let Ok(times) = u128::try_from(times.clone()) else {
            continue;
        };
        let length = item_count(repeated).saturating_mul(times.try_into().unwrap_or(usize::MAX));
        if is_list(repeated) {
            meter.reserve_items(length, ITEM_BYTES)?;
        } else {
            meter.reserve_text(length)?;
        }
    }
    Ok(())
}

fn before_concat(state: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    let mut length = 0;
    for operand in operands {
        length += printed_length(state, operand)?;
    }
    let meter = Meter::of(state);
    meter.begin_capture();
    Ok(meter.reserve_text(length)?)
}

fn after_operator(state: &mut State<'_, '_>, result: &Value) -> Result<Value, Error> {
    let meter = Meter::of(state);
    // Within `autoescape`, an operator passes its operands through the formatter.
    meter.end_capture();
    match (meter.size_of_sum.take(), result.as_object()) {
        (Some(size), Some(sum)) if !result.is_tuple() => {
            meter.count_namespaces(size);
            meter.allow_for_namespace(Default::default())?;
            Ok(meter.collection(sum.clone(), item_count(result) * ITEM_BYTES, Some(size))?)
        }
        _ => after_literal(state, result),
    }
}

/// For a new value that may be larger than each of those that it was made from.
fn after_literal(state: &mut State<'_, '_>, result: &Value) -> Result<Value, Error> {
    let result = after_subset(state, result)?;
    if result.as_object().is_some() {
        measure(state, &result, 0)?;
    }
    if result.kind() == ValueKind::Map {
        // Each key has been compared with others.
        for key in result.try_iter()? {
            let steps = comparison_steps(state, &key)?;
            take_steps(state, steps)?;
        }
    }
    Ok(result)
}

/// For a new value that is a part of another, and so is within the limits on a value.
fn after_subset(state: &mut State<'_, '_>, result: &Value) -> Result<Value, Error> {
    if result.as_object().is_none() {
        Meter::of(state).track_text(result)?;
        return Ok(result.clone());
    }
    take_steps(state, item_count(result) / 2)?;
    Ok(Meter::of(state).adopt(result.clone())?)
}

fn before_compare(state: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    let [left, right] = operands else {
        return Ok(());
    };
    let is_cheap =
        |value: &Value| value.as_object().is_none() && text_length(value) < SCANNED_BYTES_PER_STEP;
    if is_cheap(left) || is_cheap(right) {
        return Ok(());
    }
    let steps = comparison_steps(state, left)?.min(comparison_steps(state, right)?);
    take_steps(state, steps)
}

fn before_in(state: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    match operands {
        [needle, haystack] => check_search(state, needle, haystack),
        _ => Ok(()),
    }
}

/// Looking in a text makes a text of the needle, and looking in a list compares it with each item.
fn check_search(state: &mut State<'_, '_>, needle: &Value, haystack: &Value) -> Result<(), Error> {
    if haystack.as_str().is_some() {
        let length = printed_length(state, needle)?;
        return take_steps(state, length / SCANNED_BYTES_PER_STEP);
    }
    let comparisons = if is_list(haystack) {
        item_count(haystack)
    } else {
        1
    };
    let steps = comparison_steps(state, needle)?;
    take_steps(state, steps.saturating_mul(comparisons))
}

fn is_in(state: &mut State<'_, '_>, needle: &Value, haystack: &Value) -> Result<bool, Error> {
    check_search(state, needle, haystack)?;
    tests::is_in(state, needle, haystack)
}

fn is_starting_with(
    state: &mut State<'_, '_>,
    value: &Value,
    prefix: &Value,
) -> Result<bool, Error> {
    let prefix = checked_text(state, prefix)?;
    take_steps(state, prefix.len() / SCANNED_BYTES_PER_STEP)?;
    Ok(checked_text(state, value)?.starts_with(&*prefix))
}

fn is_ending_with(state: &mut State<'_, '_>, value: &Value, suffix: &Value) -> Result<bool, Error> {
    let suffix = checked_text(state, suffix)?;
    take_steps(state, suffix.len() / SCANNED_BYTES_PER_STEP)?;
    Ok(checked_text(state, value)?.ends_with(&*suffix))
}

/// The value as the engine would make it a text, if that is within the limit.
fn checked_text<'a>(state: &'a State<'_, '_>, value: &'a Value) -> Result<Cow<'a, str>, Error> {
    printed_length(state, value)?;
    let (text,) = <(Cow<'a, str>,)>::from_values(Some(state), std::slice::from_ref(value))?;
    Ok(text)
}

/// A text is searched for its character, and a map for its key.
fn before_index(state: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    let [indexed, index] = operands else {
        return Ok(());
    };
    let steps = text_length(indexed) / SCANNED_BYTES_PER_STEP + comparison_steps(state, index)?;
    take_steps(state, steps)
}

/// For a test that looks at each character.
fn before_scan(state: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    let bytes: usize = operands.iter().map(text_length).sum();
    take_steps(state, bytes / REWRITTEN_BYTES_PER_STEP)
}

fn before_slice(state: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    let [sliced, _, _, step] = operands else {
        return Ok(());
    };
    let Some(text) = sliced.as_str() else {
        // A lazy list is walked up to where the slice starts.
        return take_steps(state, item_count(sliced) / 8);
    };
    if step.as_i64().is_some_and(i64::is_negative) {
        Meter::of(state).reserve_items(text.len(), size_of::<char>())?;
    }
    let is_by_bytes = step.is_none() && text.is_ascii();
    let bytes_per_step = if is_by_bytes {
        SCANNED_BYTES_PER_STEP
    } else {
        REWRITTEN_BYTES_PER_STEP
    };
    take_steps(state, text.len() / bytes_per_step)
}

/// For `f(*list)` and `for … in list if …`, which put the items on the stack and then copy them.
fn before_iterate(state: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    let count = operands.iter().map(item_count).sum();
    Ok(Meter::of(state).reserve_items(count, 2 * ITEM_BYTES)?)
}

/// `loop.changed` compares its arguments with the last ones.
fn before_changed(state: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    for operand in operands {
        let steps = comparison_steps(state, operand)?;
        take_steps(state, steps)?;
    }
    Ok(())
}

/// The engine divides by the number of `loop.cycle`'s arguments. The operand is that number, plus one for `loop`.
fn before_cycle(_: &mut State<'_, '_>, operands: Operands<'_>) -> Result<(), Error> {
    match operands {
        [count] if count.as_usize() == Some(1) => Err(Error::new(
            ErrorKind::MissingArgument,
            "cycle needs a value",
        )),
        _ => Ok(()),
    }
}

fn before_text(state: &mut State<'_, '_>, bytes: usize) -> Result<(), Error> {
    Ok(Meter::of(state).write(bytes)?)
}

/// For a block whose output becomes a value, and for a call, which may be of a macro.
fn before_capture(state: &mut State<'_, '_>) {
    Meter::of(state).begin_capture();
}

fn after_capture(state: &mut State<'_, '_>, result: &Value) -> Result<Value, Error> {
    let meter = Meter::of(state);
    meter.end_capture();
    meter.track_text(result)?;
    let is_from_dict = result
        .downcast_object_ref::<BTreeMap<Value, Value>>()
        .is_some();
    if is_from_dict {
        return after_literal(state, result);
    }
    Ok(result.clone())
}

fn namespace(state: &mut State<'_, '_>, attributes: Option<ValueOrKwargs>) -> Result<Value, Error> {
    // The engine's own function checks the arguments.
    let attributes = functions::namespace(attributes)?;
    measure(state, &attributes, 0)?;
    let namespace = Arc::new(Namespace::default());
    for name in attributes.try_iter()? {
        let value = attributes.get_item(&name)?;
        namespace.set(name.try_into()?, value);
    }
    Meter::of(state).track_object(&namespace, item_count(&attributes) * PAIR_BYTES)?;
    Ok(Value::from_dyn_object(namespace))
}

/// `{% set target.name = value %}`
fn assign(
    state: &mut State<'_, '_>,
    value: &Value,
    target: &Value,
    name: Arc<str>,
) -> Result<(), Error> {
    let Some(namespace) = target.downcast_object_ref::<Namespace>() else {
        let message = format!("can only assign to namespaces, not {}", target.kind());
        return Err(Error::new(ErrorKind::InvalidOperation, message));
    };
    let size = measure(state, value, 1)?;
    // Only so can a namespace come to hold itself, or a chain of them grow at its far end.
    if size.holds_loop || (size.namespaces > 0 && namespace.is_nested()) {
        return Err(Limit::ValueDepth.into());
    }
    namespace.set(name, value.clone());
    if namespace.is_nested() {
        measure(state, target, 1)?;
    }
    Ok(())
}

fn debug(state: &mut State<'_, '_>, arguments: Rest<Value>) -> Result<String, Error> {
    let mut printed = arguments.0.clone();
    if printed.is_empty() {
        printed.extend(
            state
                .known_variables()
                .iter()
                .filter_map(|name| state.lookup(name)),
        );
    }
    let printed = Value::from(printed);
    let length = escaped_length(state, &printed, b"")? + indentation_length(state, &printed, 4)?;
    Meter::of(state).reserve_text(length)?;
    Ok(functions::debug(state, arguments))
}
