//! Measures values, and has the two kinds of object that take part in it.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use minijinja::{
    Value,
    value::{DynObject, Enumerator, Object, ObjectExt, ObjectRepr},
};

use super::limit::{Limit, MAX_VALUE_DEPTH, MAX_VALUE_ITEMS, MAX_VALUE_TEXT_BYTES};

/// How much there is to walk in a value. A part that is in it twice counts twice.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub items: usize,
    pub text_bytes: usize,
    pub depth: usize,
    pub namespaces: usize,
    /// A `loop` keeps what it loops over, and nothing shows how deep that is.
    pub holds_loop: bool,
}

impl Size {
    /// The size of two values side by side.
    pub fn plus(self, other: Self) -> Result<Self, Limit> {
        let sum = Self {
            items: self.items + other.items,
            text_bytes: self.text_bytes + other.text_bytes,
            depth: self.depth.max(other.depth),
            namespaces: self.namespaces + other.namespaces,
            holds_loop: self.holds_loop || other.holds_loop,
        };
        if sum.items > MAX_VALUE_ITEMS || sum.text_bytes > MAX_VALUE_TEXT_BYTES {
            return Err(Limit::ValueSize);
        }
        Ok(sum)
    }

    /// A size that neither of the two is larger than, in any respect.
    pub fn max(self, other: Self) -> Self {
        Self {
            items: self.items.max(other.items),
            text_bytes: self.text_bytes.max(other.text_bytes),
            depth: self.depth.max(other.depth),
            namespaces: self.namespaces.max(other.namespaces),
            holds_loop: self.holds_loop || other.holds_loop,
        }
    }
}

/// One walk over a value.
#[derive(Default)]
pub struct Measurement {
    /// The work that it took, which is less than the size where a [`Collection`] knew its own.
    pub visited: usize,
    /// The largest namespace that was found within another value.
    pub largest_nested_namespace: Size,
}

impl Measurement {
    /// The size of a value that lies `level` deep within another. Each namespace below the top counts as nested
    /// from now on.
    pub fn visit(&mut self, value: &Value, level: usize) -> Result<Size, Limit> {
        self.visited += 1;
        let Some(object) = value.as_object() else {
            let text_bytes = value.as_bytes().map_or(0, <[u8]>::len);
            return Ok(Size {
                items: 1,
                text_bytes,
                ..Size::default()
            });
        };
        let size = match object.downcast_ref::<Collection>() {
            Some(collection) => self.visit_collection(collection, level)?,
            None if is_loop(value) => Size {
                items: 1,
                holds_loop: true,
                ..Size::default()
            },
            None => self.visit_object(object, level)?,
        };
        if level + size.depth > MAX_VALUE_DEPTH {
            return Err(Limit::ValueDepth);
        }
        Ok(size)
    }

    fn visit_collection(&mut self, collection: &Collection, level: usize) -> Result<Size, Limit> {
        if let Some(size) = collection.size.get() {
            return Ok(*size);
        }
        let size = self.visit_object(&collection.object, level)?;
        Ok(*collection.size.get_or_init(|| size))
    }

    fn visit_object(&mut self, object: &DynObject, level: usize) -> Result<Size, Limit> {
        if level >= MAX_VALUE_DEPTH {
            return Err(Limit::ValueDepth);
        }
        let mut size = Size {
            items: 1,
            ..Size::default()
        };
        if object.repr() == ObjectRepr::Map {
            for (key, value) in object.try_iter_pairs().into_iter().flatten() {
                size = size.plus(self.visit(&key, level + 1)?)?;
                size = size.plus(self.visit(&value, level + 1)?)?;
            }
        } else {
            for item in object.try_iter().into_iter().flatten() {
                size = size.plus(self.visit(&item, level + 1)?)?;
            }
        }
        size.depth += 1;
        if let Some(namespace) = object.downcast_ref::<Namespace>() {
            size.namespaces += 1;
            if level > 0 {
                self.largest_nested_namespace = self.largest_nested_namespace.max(size);
                namespace.is_nested.store(true, Ordering::Relaxed);
            }
        }
        Ok(size)
    }
}

/// minijinja does not export the type of `loop`.
fn is_loop(value: &Value) -> bool {
    let Some(object) = value.as_object() else {
        return false;
    };
    let is_plain = object.repr() != ObjectRepr::Map
        || object.downcast_ref::<BTreeMap<Value, Value>>().is_some();
    !is_plain
        && object.get_value_by_str("revindex0").is_some()
        && object.get_value_by_str("depth0").is_some()
}

/// A list or a map that the template has built. It remembers its size, so that building on it takes no new walk.
#[derive(Debug)]
pub struct Collection {
    object: DynObject,
    size: OnceLock<Size>,
}

impl Collection {
    pub fn new(object: DynObject, size: Option<Size>) -> Self {
        Self {
            object,
            size: size.map_or_else(OnceLock::new, OnceLock::from),
        }
    }

    /// The engine's own object, if `value` is a collection, and otherwise `value`.
    pub fn unwrap_value(value: &Value) -> Value {
        match value.downcast_object_ref::<Self>() {
            Some(collection) => Value::from_dyn_object(collection.object.clone()),
            None => value.clone(),
        }
    }
}

impl Object for Collection {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        self.object.repr()
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.object.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.object.enumerate()
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        self.object.enumerator_len()
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.object.render(formatter)
    }
}

/// What `namespace()` makes, and the only value that can change. minijinja's own can be made to hold itself.
#[derive(Debug, Default)]
pub struct Namespace {
    attributes: Mutex<BTreeMap<Arc<str>, Value>>,
    is_nested: AtomicBool,
}

impl Namespace {
    /// Whether another value holds it, and so grows when it does.
    pub fn is_nested(&self) -> bool {
        self.is_nested.load(Ordering::Relaxed)
    }

    pub fn set(&self, name: Arc<str>, value: Value) {
        self.attributes().insert(name, value);
    }

    fn attributes(&self) -> MutexGuard<'_, BTreeMap<Arc<str>, Value>> {
        self.attributes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Object for Namespace {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.attributes().get(name.as_str()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let names = self.attributes().keys().cloned().map(Value::from).collect();
        Enumerator::Values(names)
    }
}

/// The items of what was a lazy list. It is still no sequence to a template, which can tell the two apart.
#[derive(Debug)]
pub struct Iterable(pub Vec<Value>);

impl Object for Iterable {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.mapped_enumerator(|this| Box::new(this.0.iter().cloned()))
    }
}
