//! A sorted map whose copies share memory, and which finds what differs between two copies without reading the rest.
//!
//! Each change has a version of a source's objects and of a folder's files from before it, and one from after it.
//!
//! imbl has such a map, but its licence is not among those that deny.toml allows.

use std::{
    borrow::Borrow, cmp::Ordering, collections::BTreeMap, fmt, iter::FlatMap, slice, sync::Arc,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A write copies one chunk, and a pointer to each of the others.
const MAX_CHUNK_LEN: usize = 64;

/// Entries in order. It is never empty.
type Chunk<K, V> = Arc<Vec<(K, V)>>;

type Entries<'a, K, V> = std::iter::Map<slice::Iter<'a, (K, V)>, fn(&'a (K, V)) -> (&'a K, &'a V)>;
type Iter<'a, K, V> = FlatMap<
    slice::Iter<'a, Chunk<K, V>>,
    Entries<'a, K, V>,
    fn(&'a Chunk<K, V>) -> Entries<'a, K, V>,
>;

pub struct SharedMap<K, V> {
    chunks: Arc<Vec<Chunk<K, V>>>,
    len: usize,
}

impl<K, V> SharedMap<K, V> {
    pub fn new() -> Self {
        Self {
            chunks: Arc::default(),
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn clear(&mut self) {
        *self = Self::new();
    }

    pub fn iter(&self) -> Iter<'_, K, V> {
        self.chunks
            .iter()
            .flat_map(|chunk| chunk.iter().map(|(key, value)| (key, value)))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }
}

impl<K: Ord + Clone, V: Clone> SharedMap<K, V> {
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let (chunk, index) = self.locate(key);
        let (_, value) = &self.chunks.get(chunk)?[index.ok()?];
        Some(value)
    }

    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.get(key).is_some()
    }

    /// The first entry whose key is not less than this one.
    pub fn first_from<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&(K, V)>
    where
        K: Borrow<Q>,
    {
        let (chunk, Ok(index) | Err(index)) = self.locate(key);
        let following = || self.chunks.get(chunk + 1)?.first();
        self.chunks.get(chunk)?.get(index).or_else(following)
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let (position, index) = self.locate(&key);
        let chunks = Arc::make_mut(&mut self.chunks);
        if chunks.is_empty() {
            chunks.push(Arc::new(Vec::with_capacity(1)));
        }
        let chunk = Arc::make_mut(&mut chunks[position]);
        match index {
            Ok(index) => return Some(std::mem::replace(&mut chunk[index].1, value)),
            Err(index) => chunk.insert(index, (key, value)),
        }
        if chunk.len() >= MAX_CHUNK_LEN {
            let second_half = chunk.split_off(MAX_CHUNK_LEN / 2);
            chunk.shrink_to_fit();
            chunks.insert(position + 1, Arc::new(second_half));
        }
        self.len += 1;
        None
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (position, index) = self.locate(key);
        let index = index.ok()?;
        let chunks = Arc::make_mut(&mut self.chunks);
        let (_, value) = Arc::make_mut(&mut chunks[position]).remove(index);
        if chunks[position].is_empty() {
            chunks.remove(position);
        }
        self.len -= 1;
        Some(value)
    }

    /// Inserts the value, or for `None` removes the key.
    pub fn set(&mut self, key: &K, value: Option<V>) {
        match value {
            Some(value) => self.insert(key.clone(), value),
            None => self.remove(key),
        };
    }

    /// Adds the entries of `other`. If they all come after those here, they stay shared with it.
    pub fn append(&mut self, other: &Self) {
        let last = self.chunks.last().and_then(|chunk| chunk.last());
        if last.map(|(key, _)| key) < other.keys().next() {
            Arc::make_mut(&mut self.chunks).extend(other.chunks.iter().cloned());
            self.len += other.len;
            return;
        }
        for (key, value) in other {
            self.insert(key.clone(), value.clone());
        }
    }

    /// In order, the keys that only one of the two has, and those whose values are not the same.
    pub fn differing_keys<'a>(
        &'a self,
        other: &'a Self,
        is_same: impl Fn(&V, &V) -> bool,
    ) -> Vec<&'a K> {
        let mut keys = Vec::new();
        if Arc::ptr_eq(&self.chunks, &other.chunks) {
            return keys;
        }
        let mut ours = Cursor::at_start(self);
        let mut theirs = Cursor::at_start(other);
        loop {
            ours.skip_chunks_shared_with(&mut theirs);
            let order = match (ours.peek(), theirs.peek()) {
                (Some((our_key, _)), Some((their_key, _))) => our_key.cmp(their_key),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return keys,
            };
            let (key, differs) = match order {
                Ordering::Less => (&ours.advance().0, true),
                Ordering::Greater => (&theirs.advance().0, true),
                Ordering::Equal => {
                    let (key, our_value) = ours.advance();
                    let (_, their_value) = theirs.advance();
                    (key, !is_same(our_value, their_value))
                }
            };
            if differs {
                keys.push(key);
            }
        }
    }

    /// The same entries, in the memory of `other` as far as it has them. Two maps that are given the same writes
    /// otherwise share less with each.
    pub fn sharing_with(&self, other: &Self, is_same: impl Fn(&V, &V) -> bool) -> Self {
        let mut shared = other.clone();
        for key in self.differing_keys(other, is_same) {
            shared.set(key, self.get(key).cloned());
        }
        shared
    }

    /// The chunk in which the key is or belongs, and its place there.
    fn locate<Q: Ord + ?Sized>(&self, key: &Q) -> (usize, Result<usize, usize>)
    where
        K: Borrow<Q>,
    {
        let Some(later_chunks) = self.chunks.get(1..) else {
            return (0, Err(0));
        };
        let position = later_chunks.partition_point(|chunk| chunk[0].0.borrow() <= key);
        let index = self.chunks[position].binary_search_by(|(other, _)| other.borrow().cmp(key));
        (position, index)
    }
}

struct Cursor<'a, K, V> {
    /// From the current one on.
    chunks: &'a [Chunk<K, V>],
    index: usize,
}

impl<'a, K, V> Cursor<'a, K, V> {
    fn at_start(map: &'a SharedMap<K, V>) -> Self {
        Self {
            chunks: &map.chunks,
            index: 0,
        }
    }

    fn peek(&self) -> Option<&'a (K, V)> {
        Some(&self.chunks.first()?[self.index])
    }

    /// Gives the current entry, of which there must be one.
    fn advance(&mut self) -> &'a (K, V) {
        let chunk = &self.chunks[0];
        let entry = &chunk[self.index];
        self.index += 1;
        if self.index == chunk.len() {
            self.chunks = &self.chunks[1..];
            self.index = 0;
        }
        entry
    }

    fn skip_chunks_shared_with(&mut self, other: &mut Self) {
        if self.index > 0 || other.index > 0 {
            return;
        }
        let pairs = self.chunks.iter().zip(other.chunks);
        let shared = pairs
            .take_while(|(ours, theirs)| Arc::ptr_eq(ours, theirs))
            .count();
        self.chunks = &self.chunks[shared..];
        other.chunks = &other.chunks[shared..];
    }
}

impl<K, V> Clone for SharedMap<K, V> {
    fn clone(&self) -> Self {
        Self {
            chunks: Arc::clone(&self.chunks),
            len: self.len,
        }
    }
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for SharedMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<'a, K, V> IntoIterator for &'a SharedMap<K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = Iter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<K: Ord + Clone, V: Clone> FromIterator<(K, V)> for SharedMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        for (key, value) in entries {
            map.insert(key, value);
        }
        map
    }
}

impl<K: Serialize, V: Serialize> Serialize for SharedMap<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}

impl<'de, K: Ord + Clone + Deserialize<'de>, V: Clone + Deserialize<'de>> Deserialize<'de>
    for SharedMap<K, V>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BTreeMap::deserialize(deserializer).map(Self::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, collections::BTreeSet};

    use super::*;

    #[test]
    fn each_copy_acts_as_a_btree_map_of_its_own() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut copies = vec![(SharedMap::new(), BTreeMap::new()); 3];
        for _ in 0..1500 {
            let (other, other_model) = copies[rng.usize(..3)].clone();
            let (map, model) = &mut copies[rng.usize(..3)];
            let key = rng.u32(..400);
            match rng.u8(..100) {
                0..3 => (*map, *model) = (other.clone(), other_model.clone()),
                3..6 => *map = map.sharing_with(&other, u8::eq),
                6..9 => {
                    map.append(&other);
                    model.extend(&other_model);
                }
                9..18 => {
                    for key in key..key + 70 {
                        assert_eq!(map.remove(&key), model.remove(&key));
                    }
                }
                _ => {
                    for key in key..key + rng.u32(1..20) {
                        let value = rng.u8(..3);
                        assert_eq!(map.insert(key, value), model.insert(key, value));
                    }
                }
            }

            assert!(map.iter().eq(model.iter()));
            assert_eq!(map.len(), model.len());
            let key = rng.u32(..450);
            assert_eq!(map.get(&key), model.get(&key));
            let first = map.first_from(&key).map(|(key, value)| (key, value));
            assert_eq!(first, model.range(key..).next());
            let mut differing: BTreeSet<_> = model.keys().chain(other_model.keys()).collect();
            differing.retain(|key| model.get(key) != other_model.get(key));
            assert_eq!(
                map.differing_keys(&other, u8::eq),
                Vec::from_iter(differing)
            );
        }
    }

    #[test]
    fn a_comparison_reads_only_the_chunks_that_were_written() {
        let mut latest: SharedMap<u32, u8> = (0..10_000).map(|key| (key, 0)).collect();
        let mut taken = latest.clone();
        for key in (0..10_000).step_by(20) {
            latest.insert(key, 1);
            let compared = Cell::new(0);
            let is_same = |ours: &u8, theirs: &u8| {
                compared.set(compared.get() + 1);
                ours == theirs
            };
            assert_eq!(taken.differing_keys(&latest, is_same), [&key]);
            assert!(compared.get() <= MAX_CHUNK_LEN);
            taken.insert(key, 1);
            taken = taken.sharing_with(&latest, u8::eq);
        }
    }
}
