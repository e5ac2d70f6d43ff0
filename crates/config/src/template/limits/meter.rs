//! Adds up the memory that one rendering holds.
//!
//! What counts is what is held at once, not all that was ever made: adding to a text line by line makes far more.

use std::{
    any::Any,
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use minijinja::{
    Error, State, Value,
    value::{DynObject, ObjectRepr, Tuple},
};

use super::{
    limit::{Limit, MAX_MEMORY_BYTES, MAX_TEXT_BYTES, MAX_VALUE_ITEMS, MAX_VALUE_TEXT_BYTES},
    size::{Collection, Iterable, Measurement, Size},
};

/// A value in a list.
pub const ITEM_BYTES: usize = 32;
/// A value in a list that is itself a small list, or that has a key beside it while it is sorted.
pub const PAIR_BYTES: usize = 128;
/// The smallest map, which is one node of a B-tree.
pub const MAP_BYTES: usize = 640;
/// A smaller value is counted with the list that holds it, if at all.
const MIN_TRACKED_BYTES: usize = 256;
/// How much may be made between two looks at what has been dropped.
const SWEEP_INTERVAL_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct Meter {
    /// The output, and that of each macro or block that is being captured.
    written_bytes: usize,
    /// What `written_bytes` was as each of those began.
    capture_starts: Vec<usize>,
    allocations: Vec<Allocation>,
    allocated_bytes: usize,
    bytes_since_sweep: usize,
    /// The most namespaces in any one value, and the largest of them. Their product bounds how much a value can have
    /// grown since it was measured.
    most_namespaces: usize,
    largest_nested_namespace: Size,
    /// The size of the sum of two lists, from the guard before the `+` to the guard after it.
    pub size_of_sum: Option<Size>,
}

struct Allocation {
    owner: Owner,
    bytes: usize,
}

enum Owner {
    Text(Weak<str>),
    Object(Weak<dyn Any + Send + Sync>),
}

impl Owner {
    fn is_alive(&self) -> bool {
        match self {
            Self::Text(text) => text.strong_count() > 0,
            Self::Object(object) => object.strong_count() > 0,
        }
    }
}

impl Meter {
    pub fn of<'a>(state: &'a mut State<'_, '_>) -> &'a mut Self {
        state.get_or_insert_extension_with(Self::default)
    }

    /// Fails unless this much more fits in memory.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), Limit> {
        if self.bytes_since_sweep.saturating_add(bytes) < SWEEP_INTERVAL_BYTES {
            return Ok(());
        }
        self.sweep();
        let held = self.written_bytes + self.allocated_bytes;
        if held.saturating_add(bytes) > MAX_MEMORY_BYTES {
            return Err(Limit::Memory);
        }
        Ok(())
    }

    /// Fails unless a new text of this length may be made.
    pub fn reserve_text(&mut self, bytes: usize) -> Result<(), Limit> {
        if bytes > MAX_TEXT_BYTES {
            return Err(Limit::Text);
        }
        self.reserve(bytes)
    }

    /// Fails unless a new list of this many items, of `bytes_each`, may be made.
    pub fn reserve_items(&mut self, count: usize, bytes_each: usize) -> Result<(), Limit> {
        self.reserve(count.saturating_mul(bytes_each))
    }

    /// Counts text that is about to be written.
    pub fn write(&mut self, bytes: usize) -> Result<(), Limit> {
        if self.written_bytes + bytes > MAX_TEXT_BYTES {
            return Err(Limit::Output);
        }
        self.reserve(bytes)?;
        self.written_bytes += bytes;
        self.bytes_since_sweep += bytes;
        Ok(())
    }

    /// What is written from here to [`Self::end_capture`] becomes a value, and is no part of the output.
    pub fn begin_capture(&mut self) {
        self.capture_starts.push(self.written_bytes);
    }

    pub fn end_capture(&mut self) {
        if let Some(start) = self.capture_starts.pop() {
            self.written_bytes = start;
        }
    }

    /// Counts a text for as long as it lives, unless something else already holds it, as a source does.
    pub fn track_text(&mut self, value: &Value) -> Result<(), Limit> {
        let bytes = value.as_str().map_or(0, str::len);
        if bytes < MIN_TRACKED_BYTES {
            return Ok(());
        }
        match value.to_str() {
            // One count is the value's, and one is ours.
            Some(text) if Arc::strong_count(&text) == 2 => {
                self.reserve_text(bytes)?;
                self.track(Owner::Text(Arc::downgrade(&text)), bytes)
            }
            _ => Ok(()),
        }
    }

    /// Counts `bytes` for as long as `object` lives.
    pub fn track_object<T: Any + Send + Sync>(
        &mut self,
        object: &Arc<T>,
        bytes: usize,
    ) -> Result<(), Limit> {
        if bytes < MIN_TRACKED_BYTES {
            return Ok(());
        }
        let owner: Weak<T> = Arc::downgrade(object);
        self.track(Owner::Object(owner), bytes)
    }

    /// Counts a value that has just been made, and gives the value to go on with.
    pub fn adopt(&mut self, value: Value) -> Result<Value, Limit> {
        self.track_text(&value)?;
        let Some(object) = value.as_object() else {
            return Ok(value);
        };
        if let Some(tuple) = value.downcast_object::<Tuple>() {
            // The engine knows a tuple by its type, so it cannot be wrapped.
            let bytes = self.track_items(&tuple)?;
            self.track_object(&tuple, bytes)?;
            return Ok(value);
        }
        let (object, bytes) = self.evaluate(object)?;
        self.collection(object, bytes, None)
    }

    /// Wraps a list or a map, and counts `bytes` for as long as it lives.
    pub fn collection(
        &mut self,
        object: DynObject,
        bytes: usize,
        size: Option<Size>,
    ) -> Result<Value, Limit> {
        let collection = Arc::new(Collection::new(object, size));
        self.track_object(&collection, bytes)?;
        Ok(Value::from_dyn_object(collection))
    }

    /// Works out a lazy list or map, since a chain of those nests deeper than its items show. Also gives its bytes.
    fn evaluate(&mut self, object: &DynObject) -> Result<(DynObject, usize), Limit> {
        if let Some(items) = object.downcast_ref::<Vec<Value>>() {
            return Ok((object.clone(), self.track_items(items)?));
        }
        if object.repr() == ObjectRepr::Map {
            let entries: BTreeMap<Value, Value> =
                object.try_iter_pairs().into_iter().flatten().collect();
            let bytes = MAP_BYTES + entries.len() * PAIR_BYTES;
            return Ok((DynObject::new(Arc::new(entries)), bytes));
        }
        self.reserve_items(object.enumerator_len().unwrap_or(0), ITEM_BYTES)?;
        let items: Vec<Value> = object.try_iter().into_iter().flatten().collect();
        let bytes = self.track_items(&items)?;
        let evaluated = match object.repr() {
            ObjectRepr::Seq => DynObject::new(Arc::new(items)),
            _ => DynObject::new(Arc::new(Iterable(items))),
        };
        Ok((evaluated, bytes))
    }

    /// Tracks each large text in a new list, and gives the bytes of all the rest.
    fn track_items(&mut self, items: &[Value]) -> Result<usize, Limit> {
        let mut bytes = 0;
        for item in items {
            self.track_text(item)?;
            bytes += untracked_bytes(item);
        }
        Ok(bytes)
    }

    fn track(&mut self, owner: Owner, bytes: usize) -> Result<(), Limit> {
        self.reserve(bytes)?;
        self.allocations.push(Allocation { owner, bytes });
        self.allocated_bytes += bytes;
        self.bytes_since_sweep += bytes;
        Ok(())
    }

    /// Forgets what has been dropped. This also frees each such text, which even a weak pointer keeps allocated.
    fn sweep(&mut self) {
        self.allocations
            .retain(|allocation| allocation.owner.is_alive());
        self.allocated_bytes = self
            .allocations
            .iter()
            .map(|allocation| allocation.bytes)
            .sum();
        self.bytes_since_sweep = 0;
    }

    /// Allows for a nested namespace of this size, in each place where any value holds a namespace.
    pub fn allow_for_namespace(&mut self, size: Size) -> Result<(), Limit> {
        self.largest_nested_namespace = self.largest_nested_namespace.max(size);
        let Size {
            items, text_bytes, ..
        } = self.largest_nested_namespace;
        if items * self.most_namespaces > MAX_VALUE_ITEMS
            || text_bytes * self.most_namespaces > MAX_VALUE_TEXT_BYTES
        {
            return Err(Limit::ValueSize);
        }
        Ok(())
    }

    pub fn count_namespaces(&mut self, size: Size) {
        self.most_namespaces = self.most_namespaces.max(size.namespaces);
    }
}

/// About what an item adds to its list, apart from what is tracked by itself.
pub fn untracked_bytes(item: &Value) -> usize {
    /// A text up to this long lies within its value.
    const MAX_INLINE_BYTES: usize = 22;
    if item.as_object().is_some() {
        return PAIR_BYTES;
    }
    match item.as_str().map_or(0, str::len) {
        bytes if bytes > MAX_INLINE_BYTES && bytes < MIN_TRACKED_BYTES => ITEM_BYTES + bytes,
        _ => ITEM_BYTES,
    }
}

/// The size of a value that lies `level` deep within another, or the limit that it is over. The walk costs steps.
pub fn measure(state: &mut State<'_, '_>, value: &Value, level: usize) -> Result<Size, Error> {
    let mut measurement = Measurement::default();
    let size = measurement.visit(value, level)?;
    state.consume_fuel(measurement.visited as u64)?;
    if size.namespaces > 0 {
        let meter = Meter::of(state);
        meter.count_namespaces(size);
        meter.allow_for_namespace(measurement.largest_nested_namespace)?;
    }
    Ok(size)
}
