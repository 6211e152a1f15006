//! Learning from the kernel that nothing in a view was written, which spares a look at every file.

use std::os::fd::OwnedFd;
use std::process::{ChildStdin, Command, Stdio};

use super::View;

pub(crate) struct Tripwire {
    /// `None` where the system cannot tell.
    events: Option<OwnedFd>,
    /// It is dropped second.
    _heir: Option<ChildStdin>,
}

impl Tripwire {
    pub fn across(view: &View) -> Self {
        let events = watch(view);
        Self { _heir: events.as_ref().and_then(heir_of), events }
    }

    /// Whether nothing was written.
    pub fn is_intact(&self) -> bool {
        self.events.as_ref().is_some_and(|events| rustix::io::ioctl_fionread(events) == Ok(0))
    }
}

/// Whoever closes the queue last waits some 20 ms while the kernel frees its watches, even in exiting. So a process of its own
/// holds it too, until its input ends.
fn heir_of(events: &OwnedFd) -> Option<ChildStdin> {
    let mut cat = Command::new("cat");
    let mut heir = cat.stdin(Stdio::piped()).stdout(events.try_clone().ok()?).stderr(Stdio::null()).spawn().ok()?;
    let input = heir.stdin.take();
    std::thread::spawn(move || heir.wait());
    input
}

#[cfg(target_os = "linux")]
fn watch(view: &View) -> Option<OwnedFd> {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags as On};
    use rustix::io::Errno;

    let (events, tracked) = (inotify::init(CreateFlags::CLOEXEC).ok()?, view.slot.tracked());
    let mut folders = tracked.folders();
    folders.extend(view.slot.state.held.keys().flat_map(|path| path.ancestors().skip(1)));
    // A write through a mapping shows only when its file is closed.
    let changes = On::MODIFY | On::ATTRIB | On::CLOSE_WRITE | On::CREATE | On::DELETE | On::MOVE;
    let is_watched = |folder| {
        let watch = inotify::add_watch(&events, view.tree().join(folder), changes | On::DONT_FOLLOW);
        matches!(watch, Ok(_) | Err(Errno::NOENT | Errno::NOTDIR))
    };
    folders.into_iter().all(is_watched).then_some(events)
}

#[cfg(not(target_os = "linux"))]
fn watch(_: &View) -> Option<OwnedFd> {
    None
}
