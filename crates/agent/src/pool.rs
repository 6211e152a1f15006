//! What the agents of a fleet share: each model, with its connections and its back-off, and one bill.

use std::fmt;
use std::sync::{Arc, Mutex};

use bailiwick_engine::workspace::keys;
use bailiwick_engine::{Workspace, locked};
use bailiwick_model::{Choice, Model};

use crate::budget::Spending;
use crate::error::Result;
use crate::event::Spent;

pub struct Pool {
    models: Mutex<Vec<(Choice, Arc<Model>)>>,
    pub(crate) spending: Arc<Spending>,
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Pool").finish_non_exhaustive()
    }
}

impl Pool {
    /// `max_cost` is for all its agents together, and by default that of the settings.
    pub fn new(workspace: &Workspace, max_cost: Option<f64>) -> Arc<Self> {
        Arc::new(Self {
            models: Mutex::default(),
            spending: Spending::new(max_cost.or(workspace.config().max_cost), None),
        })
    }

    pub fn spent(&self) -> Spent {
        self.spending.spent()
    }

    pub(crate) fn model(&self, choice: &Choice, workspace: &Workspace) -> Result<Arc<Model>> {
        let mut models = locked(&self.models);
        // A resumed conversation names the model that a new one has to look for.
        let is_it = |(known, model): &&(Choice, Arc<Model>)| {
            known == choice || Choice { model: Some(model.id().to_owned()), ..known.clone() } == *choice
        };
        if let Some((_, model)) = models.iter().find(is_it) {
            return Ok(Arc::clone(model));
        }
        let model = Arc::new(Model::resolve(choice, &|name| keys::variable(workspace, name))?);
        models.push((choice.clone(), Arc::clone(&model)));
        Ok(model)
    }
}
