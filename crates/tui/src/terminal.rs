//! The terminal's modes. Whatever ends the program, they are put back.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

/// The alternate screen, with clicks and the wheel reported. In the chat the mouse stays the terminal's, for selecting.
pub const ENTER_OVERLAY: &str = "\x1b[?1049h\x1b[?1000h\x1b[?1006h";
pub const LEAVE_OVERLAY: &str = "\x1b[?1006l\x1b[?1000l\x1b[?1049l";
/// Bracketed paste, focus reports, and distinct codes for keys such as Shift+Enter where the terminal has them.
const ENTER: &str = "\x1b[?2004h\x1b[?1004h\x1b[>1u";
const LEAVE: &str = "\x1b[<u\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[0m\x1b[?25h\x1b[?2026l";

static IS_TAKEN: AtomicBool = AtomicBool::new(false);
pub static IS_IN_OVERLAY: AtomicBool = AtomicBool::new(false);

pub fn take() -> io::Result<()> {
    crossterm::terminal::enable_raw_mode()?;
    IS_TAKEN.store(true, Ordering::Relaxed);
    io::stdout().write_all(ENTER.as_bytes())
}

pub fn give_back() {
    if IS_TAKEN.swap(false, Ordering::Relaxed) {
        // Leaving an alternate screen that is not up would move the cursor.
        let overlay = if IS_IN_OVERLAY.swap(false, Ordering::Relaxed) { LEAVE_OVERLAY } else { "" };
        let _ = io::stdout().write_all(format!("{overlay}{LEAVE}").as_bytes()).and_then(|()| io::stdout().flush());
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

/// A panic of the interface restores the terminal before its message. Other threads' panics are reported in the chat.
pub fn guard_against_panics() {
    let (interface, usual) = (std::thread::current().id(), std::panic::take_hook());
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().id() == interface {
            give_back();
            eprint!("\r\x1b[J");
            usual(panic);
        }
    }));
}
