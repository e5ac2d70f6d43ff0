//! Hands Generics to kube's controller runtime, which runs one reconcile at a time for each and folds repeats into one.

use configurator_api as api;
use configurator_api::Key;
use configurator_cluster::index::{Index, IndexChange};
use futures::{Stream, stream::poll_fn};
use kube::{
    api::DynamicObject,
    runtime::{
        reflector::{ObjectRef, Store, store::Writer},
        watcher::Event,
    },
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

pub struct ReconcileQueue {
    /// The runtime reconciles only what its store holds. Names are enough, since the rest is in the index.
    names: Writer<DynamicObject>,
    /// `None` until this replica first leads, and closed whenever it stands by again.
    requests: Option<UnboundedSender<ObjectRef<DynamicObject>>>,
}

impl ReconcileQueue {
    pub fn new() -> Self {
        Self {
            names: Writer::new(api::generics()),
            requests: None,
        }
    }

    pub fn store(&self) -> Store<DynamicObject> {
        self.names.as_reader()
    }

    /// Starts to take requests, and gives the stream of them.
    pub fn open(&mut self) -> impl Stream<Item = ObjectRef<DynamicObject>> + use<> {
        let (sender, mut receiver) = unbounded_channel();
        self.requests = Some(sender);
        poll_fn(move |context| receiver.poll_recv(context))
    }

    /// Keeps the runtime's store in step with the index.
    pub fn track(&mut self, change: &IndexChange, index: &Index) {
        let mut apply = |event| self.names.apply_watcher_event(&event);
        match change {
            IndexChange::Everything => {
                apply(Event::Init);
                for (key, _stored) in index.generics(None) {
                    apply(Event::InitApply(name_only(key)));
                }
                apply(Event::InitDone);
            }
            IndexChange::Generic { key, .. } => match index.generic(key) {
                Some(_) => apply(Event::Apply(name_only(key))),
                None => apply(Event::Delete(name_only(key))),
            },
            IndexChange::Pod(_) | IndexChange::Nothing => {}
        }
    }

    /// A standby discards the request. Nothing is lost by that, since a new leader goes over every Generic.
    pub fn push(&self, key: &Key) {
        if let Some(requests) = &self.requests {
            let request = ObjectRef::new_with(&key.name, api::generics()).within(&key.namespace);
            let _ = requests.send(request);
        }
    }
}

fn name_only(key: &Key) -> DynamicObject {
    DynamicObject::new(&key.name, &api::generics()).within(&key.namespace)
}
