//! The commands whose work lies in the front end, once the bus has checked them.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use bailiwick_agent::{Agent, Runner, attended, transcript};
use bailiwick_engine::call::{Directive, Surface};
use bailiwick_engine::commands::{DETAILS, FORK};
use bailiwick_engine::palette::advice::Advised;
use bailiwick_engine::palette::{Index, ObjectType, idle};
use bailiwick_engine::{CommandResult, Dirs, Mail, Workspace, open_workspace};

use super::{App, Exit, agent};
use crate::external;
use crate::overlay::board::Board;
use crate::overlay::pager::{Page, Pager};
use crate::overlay::palette::Palette;
use crate::overlay::{Overlay, sheet};
use crate::render::{self, DIM, PLAIN, row};

const HEADING: &str = "Command Center";

impl App {
    /// `result` is the bus's answer. An instant command has none.
    pub(super) fn follow(&mut self, directive: Directive, result: Option<&CommandResult>) {
        let answer = result.map_or("", CommandResult::text).to_owned();
        if !matches!(directive, Directive::Status | Directive::Reconnect) {
            self.overlay = None;
        }
        match directive {
            Directive::Palette => self.open_palette(HEADING, None, None),
            Directive::Page => self.notice("That view is in the browser: `bailiwick serve --open`."),
            Directive::Theme => self.notice("The chat has your terminal's own colours, so its theme decides."),
            Directive::Copy => match transcript::last_answer(&self.workspace, self.runner.session.id()) {
                Ok(answer) => {
                    external::copy(&answer);
                    self.screen.print_block(vec![row([("Copied the last answer.", render::GOOD)])]);
                }
                Err(error) => self.fail(&error.to_string()),
            },
            Directive::Help => self.open_pages(vec![sheet::page(&self.keymap)]),
            Directive::Licenses => {
                self.open_pages(vec![Page::new("Licences", render::rows(&crate::licences(), PLAIN))])
            }
            Directive::Details if self.folded.is_empty() => self.notice("Nothing is folded away yet."),
            Directive::Details => self.open_pages(self.folded.clone()),
            Directive::History => self.composer.search_history(),
            Directive::Newline => self.composer.paste("\n"),
            Directive::Editor => self.edit_draft(),
            Directive::PasteImage => match external::clipboard_image() {
                Ok(path) => {
                    self.composer.attach(&path.to_string_lossy());
                    self.pasted.push(path);
                }
                Err(problem) => self.fail(&problem.to_string()),
            },
            Directive::Interrupt => self.runner.set_interrupt(self.busy.is_some()),
            Directive::Suspend => {
                let suspended = self.screen.draw(Vec::new(), None).and_then(|()| external::suspend());
                suspended.unwrap_or_else(|problem| self.fail(&problem.to_string()));
            }
            Directive::Quit => self.exit = Some(Exit::Asked),
            Directive::Review => result.into_iter().for_each(|result| self.open_review(result)),
            Directive::Answer => self.focus_approval(answer.parse().ok()),
            Directive::Ask => self.say(Mail::Prompt(answer)),
            Directive::Status => result.into_iter().for_each(|result| self.report_status(result)),
            Directive::Export => result.into_iter().for_each(|result| self.save_export(result)),
            Directive::Resume if self.busy.is_some() && result.is_some_and(|result| result.cmd == FORK.id) => {
                self.notice(&format!("The fork is made. /resume {answer} opens it once the agent is idle."));
            }
            Directive::Resume if answer.is_empty() => {
                self.open_palette("Resume a conversation", Some(ObjectType::Session), None);
            }
            Directive::Model if answer.is_empty() => {
                let (session, models) = (Arc::clone(&self.runner.session), Index::of_models(&self.workspace));
                let remark = format!("Now: {}. Any PROVIDER/NAME can be typed.", self.agent_status.model);
                let remark = (!self.agent_status.model.is_empty()).then_some(remark);
                let palette = self.put_up(Palette::new(session, "Switch the model", Some(ObjectType::Connector)));
                palette.remark = remark;
                palette.set_index(models);
            }
            Directive::Plan if self.busy.is_some() => {
                self.composer.paste(&format!("/plan {answer}"));
                self.fail("A plan has to wait until the agent is idle. Esc interrupts it.");
            }
            _ if self.busy.is_some() => {
                self.fail_in_palette("That has to wait until the agent is idle. Esc interrupts it.")
            }
            Directive::Plan => self.say(Mail::Plan(answer)),
            Directive::Compact => self.set_to_work(Agent::compact_now),
            Directive::Model => self.connect(self.options.switched_to(&answer, Some(&self.agent_status.model)), false),
            Directive::Reconnect => {
                let base_url = result.and_then(|result| result.args["base_url"].as_str());
                self.connect(self.options.set_up_with(&answer, base_url), true);
            }
            _ if !self.calls.is_idle() => self.fail("That has to wait until your command has ended."),
            Directive::New => {
                self.follow_settings();
                self.switch_to(Arc::clone(&self.workspace), None)
            }
            Directive::Resume if answer == **self.runner.session.id() => self.notice("That is this conversation."),
            Directive::Resume => self.switch_to(Arc::clone(&self.workspace), Some(&answer)),
            Directive::Workspace => match Dirs::from_env().and_then(|dirs| open_workspace(Path::new(&answer), dirs)) {
                Ok(workspace) => self.switch_to(workspace, None),
                Err(refusal) => self.fail(&refusal.to_string()),
            },
        }
    }

    /// Opens at once; what the store and git have to say arrives when it is ready.
    pub(super) fn open_palette(&mut self, heading: &str, only: Option<ObjectType>, remark: Option<&str>) {
        self.aside = None;
        let workspace = Arc::clone(&self.workspace);
        self.post.spawn(move |post| {
            let index = Index::build(Surface::Terminal, &workspace);
            post.send(|app| _ = app.palette().map(|palette| palette.set_index(index)));
        });
        let workspace = Arc::clone(&self.workspace);
        self.post.spawn(move |post| {
            let recent = idle::recent_commands(&workspace).unwrap_or_default();
            let suggested = idle::suggestions(&workspace).unwrap_or_default();
            post.send(|app| _ = app.palette().map(|palette| palette.set_idle(recent, suggested)));
        });
        self.put_up(Palette::new(Arc::clone(&self.runner.session), heading, only)).remark = remark.map(str::to_owned);
    }

    /// The dialog alone, for a form or a call that did not start in it.
    pub(super) fn bare_palette(&mut self) -> &mut Palette {
        self.put_up(Palette::new(Arc::clone(&self.runner.session), HEADING, None))
    }

    fn put_up(&mut self, palette: Palette) -> &mut Palette {
        match self.overlay.insert(Overlay::Palette(Box::new(palette))) {
            Overlay::Palette(palette) => palette,
            _ => unreachable!("a palette was just put there"),
        }
    }

    pub(super) fn open_board(&mut self) {
        match self.runner.session.companion(attended(|_| {})) {
            Ok(person) => self.overlay = Some(Overlay::Board(Box::new(Board::over_a_chat(person)))),
            Err(refusal) => self.fail_in_palette(&refusal.to_string()),
        }
    }

    /// Opens at the last page, which is the newest.
    fn open_pages(&mut self, pages: Vec<Page>) {
        let last = pages.len() - 1;
        self.overlay = Some(Overlay::Pager(Pager::new(pages, last)));
    }

    fn edit_draft(&mut self) {
        let cleared = self.screen.draw(Vec::new(), None).map_err(Into::into);
        match cleared.and_then(|()| external::edit(&self.composer.draft.text())) {
            Ok(edited) => self.composer.set_text(&edited),
            Err(problem) => self.fail(&problem.to_string()),
        }
        self.returned = Some(Instant::now());
    }

    fn save_export(&mut self, result: &CommandResult) {
        match external::save_new(&self.options.dir, result.datum("file").as_str().unwrap_or_default(), result.text()) {
            Ok(path) => self.screen.print_block(vec![row([(&format!("Saved as {}", path.display()), render::GOOD)])]),
            Err(problem) => self.fail(&problem.to_string()),
        }
    }

    fn report_status(&mut self, result: &CommandResult) {
        let text = format!("{}\n{:10} {}", result.text(), "Model", self.agent_status.describe());
        self.report(result, Advised::plain(&text), true);
    }

    fn switch_to(&mut self, workspace: Arc<Workspace>, resume: Option<&str>) {
        let listener = agent::listener(&workspace, self.keymap.hint(&DETAILS), self.post.clone());
        match Runner::open(&workspace, resume, self.options.clone(), Arc::default(), listener) {
            Ok(runner) => std::mem::replace(&mut self.runner, runner).close(),
            Err(refusal) => return self.fail(&refusal.to_string()),
        }
        if !Arc::ptr_eq(&workspace, &self.workspace) {
            self.options.dir = workspace.root().to_owned();
            self.workspace = workspace;
            self.enter_workspace();
        }
        let what = resume.map_or_else(|| "New conversation".to_owned(), |id| format!("Conversation {id}"));
        self.screen.print_block(vec![row([(&format!("── {what} ──"), DIM)])]);
        self.take_up(resume.is_some());
    }
}
