//! `#[needs(mount_namespace)]`, above `#[test]`, marks a test that not every machine can run.
//!
//! Rust's test runner can report a test as skipped only if that is known when it is compiled, so the machine is asked then.

use std::process::Command;

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Each need's name, its description, and a shell line that succeeds where it is met.
const NEEDS: [(&str, &str, &str); 6] = [
    (
        "case_folding",
        "root, a loop device, FUSE and exFAT's programs",
        "command -v mkfs.exfat && command -v mount.exfat-fuse && [ -w /dev/fuse ] && [ -w \"$(losetup --find)\" ]",
    ),
    (
        "fence",
        "Seatbelt or Landlock",
        "sandbox-exec -n no-network true || python3 -c 'import ctypes, sys; sys.exit(sys.platform != \"linux\" or ctypes.CDLL(None).syscall(444, None, 0, 1) < 2)'",
    ),
    (
        "landlock",
        "a kernel with Landlock",
        "[ $(uname) = Linux ] && python3 -c 'import ctypes, sys; sys.exit(ctypes.CDLL(None).syscall(444, None, 0, 1) < 2)'",
    ),
    (
        "loop_device",
        "root, a loop device and mkfs.ext4",
        "command -v mkfs.ext4 && unshare -m true && [ -w \"$(losetup --find)\" ]",
    ),
    ("mount_namespace", "a mount namespace (unshare -Urm)", "unshare -Urm mount -t tmpfs tmpfs /tmp"),
    ("network_namespace", "a network namespace (unshare -rn) and ip", "unshare -rn ip link set lo up"),
];

/// Where the need is not met, the test is ignored with that reason. Under `CI=true` it fails instead.
#[proc_macro_attribute]
pub fn needs(name: TokenStream, test: TokenStream) -> TokenStream {
    let name = name.to_string();
    let (_, description, probe) = NEEDS.iter().find(|need| need.0 == name).expect("the need is listed in crates/needs");
    // Naming a variable makes cargo compile the test again when its value changes.
    let mut code = parse(r#"const _: [Option<&str>; 2] = [option_env!("CI"), option_env!("PATH")];"#);
    let mut test: Vec<_> = test.into_iter().collect();
    if !Command::new("sh").args(["-c", probe]).output().is_ok_and(|ran| ran.status.success()) {
        if std::env::var("CI").is_ok_and(|value| value == "true") {
            let mut body = parse(&format!(r#"if true {{ panic!("CI skips no test, and this needs {description}") }}"#));
            body.extend(test.pop());
            test.push(TokenTree::Group(Group::new(Delimiter::Brace, body)));
        } else {
            code.extend(parse(&format!(r#"#[ignore = "skipped: it needs {description}"]"#)));
        }
    }
    code.extend(test);
    code
}

fn parse(code: &str) -> TokenStream {
    code.parse().expect("the code is Rust")
}
