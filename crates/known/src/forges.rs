//! The services that host repositories.

/// The variables from which `gh` takes the person's token.
pub const GH_TOKENS: [&str; 4] = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

/// Where the forge at `host` sends its clients for large files and logs, as entries of `allow_hosts`.
pub fn hosts_beside(host: &str) -> &'static [&'static str] {
    match host {
        "github.com" => &[
            "*.github.com",
            "*.githubusercontent.com",
            "github-cloud.s3.amazonaws.com",
            // The logs and artifacts of its workflows.
            "*.blob.core.windows.net",
        ],
        "gitlab.com" => &["*.gitlab.com", "*.gitlab-static.net"],
        "bitbucket.org" => &["*.bitbucket.org", "api.media.atlassian.com"],
        _ => &[],
    }
}
