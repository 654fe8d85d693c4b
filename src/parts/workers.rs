//! The protocol: requests, and who answers them.

use std::any::{Any, type_name};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::table::Table;
use crate::base::error::{Error, Result, ensure};
use crate::base::run::Run;

/// What stands for a table that workers keep: their own kind of handle. They may forget the table
/// once it is dropped.
pub type Kept = Arc<dyn Any + Send + Sync>;

pub(crate) type Tables = Vec<Arc<Table>>;
type Answerer = fn(&[u8], Tables, &Run) -> Result<Answer<Arc<Table>>>;

/// One request. Any worker that has its tables can pass it to [`answer`](crate::answer).
pub struct Task {
    /// Both ends must run the same version of the crate.
    pub request: Vec<u8>,
    /// The tables that it reads.
    pub tables: Vec<Kept>,
    pub(super) answerer: Answerer,
}

/// The reply for the coordinator, and the new tables for the workers to keep.
pub type Answer<T = Kept> = (Vec<u8>, Vec<T>);

/// Those who keep tables and answer requests.
pub trait Workers: Send + Sync {
    /// Takes a table from the coordinator.
    ///
    /// # Errors
    /// If there is no room for it.
    fn keep(&self, table: Arc<Table>) -> Result<Kept>;

    /// Gives a table to the coordinator.
    ///
    /// # Errors
    /// If it cannot be reached.
    fn fetch(&self, table: &Kept) -> Result<Arc<Table>>;

    /// Answers the tasks, which do not depend on each other. `stage` names them for a progress bar.
    ///
    /// # Errors
    /// Those of [`answer`](crate::answer), and any of the workers' own.
    fn answer(&self, stage: &'static str, tasks: Vec<Task>, run: &Run) -> Result<Vec<Answer>>;
}

/// One step of an algorithm, for one part. Each says which tables it reads and makes.
///
/// `requests.rs` lists them all.
pub(crate) trait Request: Serialize + DeserializeOwned {
    const STAGE: &'static str;
    type Reply: Serialize + DeserializeOwned;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Self::Reply, Tables)>;
}

impl dyn Workers {
    /// One round: each request with its tables. The answers come in the same order.
    pub(crate) fn ask<R: Request>(
        &self,
        requests: impl IntoIterator<Item = (R, Vec<Kept>)>,
        run: &Run,
    ) -> Result<Vec<(R::Reply, Vec<Kept>)>> {
        let task = |(request, tables)| Task {
            request: encode(&(name_of::<R>(), request)),
            tables,
            answerer: answer_as::<R>,
        };
        let tasks: Vec<Task> = requests.into_iter().map(task).collect();
        let count = tasks.len();
        let answers = if count == 0 { Vec::new() } else { self.answer(R::STAGE, tasks, run)? };
        ensure!(answers.len() == count, "{count} requests got {} answers", answers.len());
        answers.into_iter().map(|(reply, tables)| Ok((decode(&reply)?, tables))).collect()
    }

    /// [`Self::ask`] for requests that make one table each.
    pub(crate) fn make<R: Request<Reply = ()>>(
        &self,
        requests: impl IntoIterator<Item = (R, Vec<Kept>)>,
        run: &Run,
    ) -> Result<Vec<Kept>> {
        Ok(self.ask(requests, run)?.into_iter().flat_map(|((), tables)| tables).collect())
    }
}

/// What a request's bytes start with.
pub(crate) fn name_of<R: Request>() -> String {
    format!("{} {}", type_name::<R>(), env!("CARGO_PKG_VERSION"))
}

pub(crate) fn answer_as<R: Request>(
    request: &[u8],
    tables: Tables,
    run: &Run,
) -> Result<Answer<Arc<Table>>> {
    let (_name, request): (String, R) = decode(request)?;
    let (reply, tables) = request.answer(tables, run)?;
    Ok((encode(&reply), tables))
}

fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(message).expect("a vector takes any message")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes)
        .map_err(|error| Error::Invalid(format!("a message cannot be read: {error}")))
}
