//! Gathers what a round needs to know: the process, the files and the latest objects.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use configurator_config::Service;
use configurator_core::{ExistingFile, Inputs, UnreadableFile};
use configurator_util::time::Now;

use super::{ServiceReconciler, no_process};
use crate::{
    attached, copies::CopyLock, execute::mend_from_volume, inputs::cache::Cache, process,
    process::Child,
};

impl ServiceReconciler {
    pub(super) fn gather_inputs(
        &mut self,
        service: Arc<Service>,
        cache: &Cache,
        copy_lock: &CopyLock,
    ) -> Inputs {
        let process = match &*self.executor.runner.followed.borrow_and_update() {
            Some(found) if !found.is_stale() => Some(found.process.clone()),
            _ => None,
        };
        let edited_files = self.read_edited_files(&service, copy_lock);
        let survey = self.executor.disk.survey(&service, &self.state);
        let pod = cache.pod.as_ref();
        let child = self.shared.options.child.as_ref();
        Inputs {
            pod: pod.map(|own| (Arc::clone(&own.pod), own.mode.clone())),
            generics: cache.generics_of(&service.name),
            generics_of_other_pods: cache.generics_of_other_pods(&service.name),
            records: Default::default(),
            sources: self.sources.read(),
            process,
            child_crash: child.and_then(Child::last_crash),
            files_read_at: self.opens.last_open,
            child_env: child.and_then(Child::service_env),
            disk: survey.digests,
            owners: survey.owners,
            edited_files,
            found_files: attached::found_notes().map(|notes| notes.of(&service)),
            bases: copy_lock.bases.clone(),
            edit_cache: self.edit_cache.clone(),
            folder_cache: self.folder_cache.clone(),
            foreign_paths: cache.paths_of_others(&service.name),
            now: Now::read(),
            ticks: process::ticks(),
            sync_timed_out: cache.sync_timed_out,
            server_was_unreachable: cache.server_was_unreachable,
            service,
        }
    }

    /// A pod that shares a file may die in its write at any time, so each round looks for that first.
    fn read_edited_files(
        &self,
        service: &Service,
        copy_lock: &CopyLock,
    ) -> BTreeMap<PathBuf, Result<ExistingFile, UnreadableFile>> {
        let paths = self.state.applied.edited_paths(service);
        let torn = mend_from_volume(paths.clone());
        let mut files = self.executor.existing_files.read_all(paths);
        for (path, problem) in torn {
            // A copy is made anew from its base.
            if !copy_lock.bases.contains_key(&path) {
                files.insert(path, Err(problem));
            }
        }
        files
    }

    /// Follows the process that this version of the config names.
    pub(super) async fn follow_process(&mut self, service: &Arc<Service>) {
        let before = std::mem::replace(&mut self.followed_for, Arc::clone(service));
        if service.process == before.process && service.has_child() == before.has_child() {
            return;
        }
        let options = &self.shared.options;
        self.executor.runner.followed = match (&service.process, &options.child) {
            (Some(matcher), _) => {
                process::follow(matcher.clone(), self.shared.scanner.clone()).await
            }
            (None, Some(child)) if service.has_child() => child.followed(),
            (None, _) => no_process(),
        };
    }
}
