//! Workers on this machine: the threads of the run.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use tempfile::{Builder, NamedTempFile, TempDir, TempPath};

use super::table::Table;
use super::workers::{Answer, Kept, Task, Workers};
use crate::base::error::{Error, Result};
use crate::base::memory::return_freed_memory;
use crate::base::run::{Run, lock};

pub(crate) struct Local {
    /// Without one, the tables stay in memory.
    folder: Option<TempDir>,
    /// While one task waits for a file, another can compute.
    tasks_at_once: usize,
}

impl Local {
    pub fn in_memory() -> Self {
        Self { folder: None, tasks_at_once: usize::MAX }
    }

    /// Makes a folder in `parent` that no other user may enter.
    pub fn in_folder(parent: &Path, tasks_at_once: usize) -> Result<Self> {
        let mut builder = Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("nearmass-").tempdir_in(parent);
        Ok(Self { folder: Some(folder.map_err(|error| fault(parent, error))?), tasks_at_once })
    }

    fn answer_one(&self, task: Task, run: &Run) -> Result<Answer> {
        let tables =
            task.tables.into_iter().map(|kept| self.fetch(&kept)).collect::<Result<_>>()?;
        let (reply, tables) = (task.answerer)(&task.request, tables, run)?;
        let kept = tables.into_iter().map(|table| self.keep(table)).collect::<Result<_>>()?;
        if self.folder.is_some() {
            return_freed_memory();
        }
        Ok((reply, kept))
    }
}

impl Workers for Local {
    fn keep(&self, table: Arc<Table>) -> Result<Kept> {
        let Some(folder) = &self.folder else { return Ok(table) };
        let write = || {
            let file = NamedTempFile::new_in(folder)?;
            table.write(file.as_file()).map(|()| file.into_temp_path())
        };
        Ok(Arc::new(write().map_err(|error| fault(folder.path(), error))?))
    }

    fn fetch(&self, table: &Kept) -> Result<Arc<Table>> {
        let foreign = |_| Error::Invalid("the table belongs to other workers".into());
        let Some(folder) = &self.folder else { return table.clone().downcast().map_err(foreign) };
        let path: Arc<TempPath> = table.clone().downcast().map_err(foreign)?;
        let table = File::open(&*path).and_then(Table::read);
        table.map(Arc::new).map_err(|error| fault(folder.path(), error))
    }

    fn answer(&self, stage: &'static str, tasks: Vec<Task>, run: &Run) -> Result<Vec<Answer>> {
        let count = tasks.len();
        // A lone task reports its own stages.
        let stage = (count > 1).then(|| run.stage(stage, count));
        let queue = Mutex::new(tasks.into_iter().enumerate());
        let next = || lock(&queue).next();
        let lanes = run.map(0..count.min(self.tasks_at_once), |_| {
            let mut answers = Vec::new();
            while let Some((number, task)) = next() {
                let answer = run.check().and_then(|()| self.answer_one(task, run));
                // After a failure the other lanes find nothing to do.
                answers
                    .push((number, answer.inspect_err(|_| lock(&queue).by_ref().for_each(drop))?));
                stage.iter().for_each(|stage| stage.advance(1));
            }
            Ok(answers)
        })?;
        let mut answers: Vec<_> = lanes.into_iter().flatten().collect();
        answers.sort_by_key(|&(number, _)| number);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }
}

fn fault(folder: &Path, error: io::Error) -> Error {
    Error::Storage(format!("cannot keep temporary files in {}: {}", folder.display(), error.kind()))
}
