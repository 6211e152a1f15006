//! One checkout, with its settings, store and ledger. All sessions of a process share it.

pub(crate) mod access;
pub(crate) mod amendments;
pub mod approval_wakeup;
pub mod config;
pub mod input_history;
pub mod intents;
pub mod keys;
pub(crate) mod local_records;
pub(crate) mod memory_file;
pub(crate) mod named_settings;
pub(crate) mod permissions;
pub(crate) mod protected;
pub(crate) mod records;
pub(crate) mod secrets;
pub(crate) mod settings;
pub(crate) mod trust;
pub mod walk;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bailiwick_ledger::{Borrower, Ledger};
use bailiwick_store::{Hash, Home, Store};
use rusqlite::types::FromSql;
use rusqlite::{Params, Row};

use self::config::{Config, ConfigFile, Records};
use self::intents::Intents;
use self::protected::Protected;
use self::secrets::Redactor;
use crate::base::dirs::{self, Dirs, RECORDS_DIR};
use crate::base::files;
use crate::base::outcome::{Code, Next, Refusal};

pub struct Workspace {
    root: PathBuf,
    config: Config,
    notices: Vec<String>,
    /// Whether its file system takes `SRC` for `src`.
    pub(crate) ignores_case: bool,
    pub(crate) dirs: Dirs,
    pub(crate) store: Arc<Store>,
    pub(crate) protected: Protected,
    pub(crate) permissions: permissions::Cache,
    pub(crate) made_secrets: secrets::MadeFiles,
    pub(crate) intents: Intents,
    /// The ids of the commands that are open to agents, which personas and hooks may name.
    pub(crate) agent_tools: Vec<&'static str>,
    pub(crate) home: Home,
    /// Its number in `home`.
    pub(crate) id: i64,
    ledger: Ledger,
    /// Takes over when the person chooses private records while this process runs.
    private_ledger: OnceLock<Ledger>,
    opened_private: bool,
    /// For a worker's checkout that lies in the state folder: what it has of the real one.
    pub(crate) borrower: Option<Borrower>,
}

/// What a worker's checkout is given, where another finds it in the user's folders.
pub(crate) struct Apart {
    /// The folder for its store.
    pub state: PathBuf,
    pub config: Config,
    pub borrower: Option<Borrower>,
}

impl Workspace {
    /// Opens the workspace that `dir` lies in. Nothing is written into it, but for records that were put off.
    pub(crate) fn open(dir: &Path, dirs: Dirs, agent_tools: Vec<&'static str>) -> Result<Arc<Self>, Refusal> {
        Self::open_with(dir, dirs, agent_tools, None)
    }

    pub(crate) fn open_with(
        dir: &Path,
        dirs: Dirs,
        agent_tools: Vec<&'static str>,
        apart: Option<Apart>,
    ) -> Result<Arc<Self>, Refusal> {
        if dirs.guard_this_process() {
            let what = "bailiwick cannot be used from a command that it guards, so nothing was done.";
            return Err(Refusal::new(Code::Rejected, what, Next::say("Use its tools, or ask the person.")));
        }
        let dir = dir.canonicalize().map_err(|cause| files::io_refusal("open", dir, &cause))?;
        let dir = bailiwick_paths::respell(&dir);
        let root = dirs::root_of(&dir).to_owned();
        let home = Home::open(apart.as_ref().map_or(&dirs.state, |apart| &apart.state))?;
        let registered = home.register(&dirs::identify(&root))?;
        let store = Arc::new(Store::open(&home.store_dir(registered.id))?);

        bailiwick_ledger::SparseCheckout::of(&root).bring_out_records()?;
        let ((config, notices), borrower) = match apart {
            Some(apart) => ((Config { records: Some(Records::Private), ..apart.config }, Vec::new()), apart.borrower),
            None => {
                let settings = ConfigFile::read(&settings_path(&root))?;
                let trusted = registered.trusted == Some(settings.hash());
                (config::combine(ConfigFile::read(&dirs.config_file())?, settings, trusted)?, None)
            }
        };
        let private = config.records == Some(Records::Private)
            || settings::get(&store, records::RECORDS_SETTING)?.as_deref() == Some("private");
        let records = if private { records::in_store(&store) } else { root.join(RECORDS_DIR) };
        let is_shared = config.records.map(|records| records == Records::Repository);
        let ignores_case = bailiwick_paths::ignores_case(&root);
        let workspace = Arc::new(Self {
            ignores_case,
            agent_tools,
            protected: Protected::new(&root, &dirs, &config.unprotect, borrower.is_some())?,
            borrower,
            intents: Intents::new(&root, &records::in_store(&store), ignores_case),
            ledger: Ledger::open(Arc::clone(&store), &root, &records, is_shared)?,
            private_ledger: OnceLock::new(),
            opened_private: private,
            permissions: permissions::Cache::default(),
            made_secrets: secrets::MadeFiles::default(),
            home,
            id: registered.id,
            root,
            config,
            notices,
            dirs,
            store,
        });
        // Reading must work on a full disk. The next call tries again, and says what is wrong.
        let _ = records::catch_up(&workspace);
        Ok(workspace)
    }

    /// The checkout opened anew, if other settings are in force by now.
    pub fn with_new_settings(&self) -> Result<Option<Arc<Self>>, Refusal> {
        let now = Self::open(&self.root, self.dirs.clone(), self.agent_tools.clone())?;
        Ok((now.config.given != self.config.given || now.notices != self.notices).then_some(now))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The user's settings file and the repository's, whether or not they exist.
    pub fn settings_paths(&self) -> [PathBuf; 2] {
        [self.dirs.config_file(), settings_path(&self.root)]
    }

    pub fn is_in_place(&self) -> Result<(), Refusal> {
        if self.root().is_dir() {
            return Ok(());
        }
        let what = format!("The checkout {} has been moved or deleted.", self.root().display());
        Err(Refusal::error(what, "Start bailiwick where it is now: its history follows it.").without_lesson())
    }

    pub fn dirs(&self) -> &Dirs {
        &self.dirs
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// What the person should know about the settings, such as that some wait for `bailiwick trust`.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The rows of a query, as tuples. Only the module that owns a table may name it.
    pub(crate) fn rows<T>(&self, sql: &str, params: impl Params) -> Result<Vec<T>, Refusal>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        self.select(sql, params, |row| row.try_into())
    }

    pub(crate) fn select<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Refusal> {
        Ok(self.store.read(|db| db.prepare_cached(sql)?.query_map(params, read)?.collect())?)
    }

    pub(crate) fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>, Refusal> {
        self.select(sql, params, |row| row.get(0))
    }

    /// A count or a maximum, which is 0 if there is none.
    pub(crate) fn number(&self, sql: &str, params: impl Params) -> Result<i64, Refusal> {
        Ok(self.column::<Option<i64>>(sql, params)?.pop().flatten().unwrap_or(0))
    }

    pub(crate) fn exists(&self, sql: &str, params: impl Params) -> Result<bool, Refusal> {
        Ok(self.store.read(|db| db.prepare_cached(sql)?.exists(params))?)
    }

    /// Gives the number of rows that it changed.
    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<usize, Refusal> {
        Ok(self.store.write(|db| db.prepare_cached(sql)?.execute(params))?)
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// `path` relative to the root if it lies inside, and as it is otherwise.
    pub(crate) fn shown<'a>(&self, path: &'a Path) -> &'a Path {
        match path.strip_prefix(&self.root) {
            Ok(relative) if relative.as_os_str().is_empty() => Path::new("."),
            relative => relative.unwrap_or(path),
        }
    }

    pub fn ledger(&self) -> &Ledger {
        self.private_ledger.get().unwrap_or(&self.ledger)
    }

    pub(crate) fn settings_file(&self) -> Result<ConfigFile, Refusal> {
        ConfigFile::read(&settings_path(&self.root))
    }

    pub(crate) fn set_trusted(&self, settings: Option<Hash>) -> Result<(), Refusal> {
        Ok(self.home.set_trusted(self.id, settings)?)
    }

    /// The checkouts that bailiwick has run in and that still exist.
    pub fn known_checkouts(&self) -> Result<Vec<PathBuf>, Refusal> {
        let mut checkouts = self.home.checkouts()?;
        checkouts.retain(|path| path.is_dir());
        checkouts.sort();
        checkouts.dedup();
        Ok(checkouts)
    }

    /// Where the whole output of long commands is kept.
    pub fn output_dir(&self) -> PathBuf {
        self.store.dir().join("output")
    }

    /// Knows today's values of the secrets.
    pub(crate) fn redactor(&self) -> Redactor<'_> {
        Redactor::new(self)
    }
}

fn settings_path(root: &Path) -> PathBuf {
    root.join(RECORDS_DIR).join("config.toml")
}
