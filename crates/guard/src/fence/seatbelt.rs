//! The fence on macOS: the command runs under `sandbox-exec`.

use std::ffi::OsString;

use super::Fence;

#[cfg(not(target_os = "linux"))]
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

#[cfg(not(target_os = "linux"))]
pub(crate) fn probe() -> Result<String, String> {
    use std::process::Command;
    match Command::new(SANDBOX_EXEC).args(["-p", "(version 1)(allow default)", "/usr/bin/true"]).output() {
        Ok(output) if output.status.success() => Ok("Seatbelt".into()),
        Ok(_) => Err("Seatbelt cannot start inside another sandbox".into()),
        Err(error) => Err(format!("{SANDBOX_EXEC}: {error}")),
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn prepare(
    fence: &Fence,
    _spares: Option<&super::Spares>,
    spec: &mut crate::Spec,
) -> std::io::Result<Option<std::os::fd::OwnedFd>> {
    let program = std::mem::replace(&mut spec.program, SANDBOX_EXEC.into());
    spec.args.splice(..0, arguments(fence).into_iter().chain([program]));
    Ok(None)
}

/// The last rule that matches decides. Paths travel as parameters, so that none can be read as part of the profile.
fn arguments(fence: &Fence) -> Vec<OsString> {
    let mut profile = String::from(concat!(
        "(version 1)(allow default)(deny file-write*)",
        r##"(allow file-write* (regex #"^/dev/(ttys[0-9]+|fd/[0-9]+|dtracehelper)$") (subpath "/private/var/folders"))"##,
    ));
    let denied = fence.read_only.iter().map(|path| ("deny file-write*", path));
    let mut rules: Vec<_> = denied.chain(fence.writable.iter().map(|path| ("allow file-write*", path))).collect();
    rules.sort_by_key(|(_, path)| path.as_os_str().len());
    rules.extend(fence.hidden.iter().map(|path| ("deny file-read-data file-write*", path)));
    rules.extend(fence.shown.iter().map(|path| ("allow file-read-data", path)));
    let mut arguments = Vec::new();
    for (n, (rule, path)) in rules.into_iter().enumerate() {
        profile.push_str(&format!(r#"({rule} (subpath (param "P{n}")))"#));
        let mut parameter = OsString::from(format!("-DP{n}="));
        parameter.push(path);
        arguments.push(parameter);
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nearer_rules_come_later_and_paths_stay_out_of_the_profile() {
        let fence = Fence {
            writable: vec!["/a\") b".into()],
            read_only: vec!["/a/hooks".into()],
            hidden: vec!["/keys".into()],
            ..Fence::default()
        };
        let arguments = arguments(&fence);
        assert_eq!(arguments[..4], ["-DP0=/a\") b", "-DP1=/a/hooks", "-DP2=/keys", "-p"]);
        assert!(arguments[4].to_str().unwrap().ends_with(concat!(
            r#"(allow file-write* (subpath (param "P0")))(deny file-write* (subpath (param "P1")))"#,
            r#"(deny file-read-data file-write* (subpath (param "P2")))"#,
        )));
    }
}
