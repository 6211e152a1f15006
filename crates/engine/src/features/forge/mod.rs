//! Remotes, issues and pull requests, reached as the person through git and `gh`.

pub(crate) mod answers;
pub(crate) mod feedback;
pub(crate) mod gh;
pub(crate) mod issues;
pub(crate) mod pull_requests;
pub(crate) mod remotes;
