//! Workers: an intent is packed with its tree, worked on in a private checkout, and taken in again through the ledger.
//!
//! Nothing here knows how the bytes travel. A worker stands for one session of the checkout, whose conversation it continues.

mod admission;
mod arrival;
pub mod attempts;
mod base;
mod nearby;
mod private;
mod questions;

pub use self::arrival::{Arrival, check_landed, has_answered, has_unlanded_work, take_in};
pub use self::base::{OpenComment, Packed, open_comments, pack};
pub use self::nearby::{Nearby, remove_abandoned};
pub use self::private::PrivateCheckout;
pub use self::questions::{relay, relaying};
pub use crate::session::workers::{Order, Report};
