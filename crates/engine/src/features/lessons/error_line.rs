//! Finding, in a command's output, the line that is the error.

/// From the surest sign to the weakest. The first line with the surest sign counts.
const SIGNS: [&[&str]; 4] = [
    &["Error:", "error:", "error[", "error TS", "Exception:", "fatal:", "panic:", "[ERROR]", "ERROR:", "CONFLICT ("],
    &["not found", "No such file", "No module named", "ermission denied", "Segmentation fault", "  error  ", "not ok "],
    &["FAIL", "● ", "✕ ", "×"],
    &["rror", "ERR", "ailed", "annot ", "nvalid"],
];
/// Lines that only say that something else went wrong, or that nothing did.
const ASIDES: &[&str] = &[
    "could not compile",
    "aborting due to",
    "to rerun pass",
    "*** [",
    "ld returned",
    "Command failed",
    "ELIFECYCLE",
    "COMPILATION ERROR",
    "complete log of this run",
    "warning:",
    "Warning:",
    "WARN",
    "npm warn",
    " ... ok",
    "PASS",
    "✓",
    " 0 errors",
];

/// Failing all signs, the last line.
pub(super) fn of(output: &str) -> String {
    let all: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let lines: Vec<_> = all.iter().copied().filter(|line| !ASIDES.iter().any(|aside| line.contains(aside))).collect();
    let with = |signs: &[&str]| lines.iter().copied().find(|line| signs.iter().any(|sign| line.contains(sign)));
    // Rust gives a panic's place, and its message on the next line.
    if let Some(panic) = all.windows(2).find(|pair| pair[0].contains("panicked at") && pair[0].ends_with(':')) {
        return format!("{} {}", panic[0].rsplit("panicked at ").next().unwrap_or_default(), panic[1].trim());
    }
    let by_pytest = || lines.iter().find_map(|line| line.strip_prefix("E   "));
    let by_python = || {
        let traceback = all.iter().rposition(|line| line.starts_with("Traceback (most recent call last)"))?;
        all[traceback + 1..].iter().copied().find(|line| !line.starts_with(' '))
    };
    let found = by_pytest().or_else(by_python).or_else(|| with(SIGNS[0]));
    let found = found.or_else(|| lines.iter().copied().find(|line| starts_with_a_place(line)));
    let found = found.or_else(|| SIGNS[1..].iter().find_map(|signs| with(signs)));
    // Notes in brackets are bailiwick's own.
    let last = || lines.iter().rfind(|line| !line.starts_with('[')).or(all.last()).copied();
    found.or_else(last).unwrap_or_default().trim().to_owned()
}

/// As in `src/a.go:12:3: undefined: x`, which is how compilers and linters start a finding.
fn starts_with_a_place(line: &str) -> bool {
    let Some((file, rest)) = line.trim_start().split_once(": ").and_then(|(place, _)| place.split_once(':')) else {
        return false;
    };
    file.contains('.') && !file.contains(' ') && rest.split(':').all(|number| number.parse::<u32>().is_ok())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_cause_is_preferred_to_summaries_warnings_and_passing_tests() {
        for (output, expected) in [
            ("warning: unused Error: x\nerror[E0425]: no `x`\nerror: could not compile `a`", "error[E0425]: no `x`"),
            (
                "test error::a ... ok\nthread 'b' panicked at src/b.rs:3:5:\nsum is 3\nerror: test failed, to rerun pass",
                "src/b.rs:3:5: sum is 3",
            ),
            (
                "t.py F\n    with raises(KeyError):\n>   assert f() == 2\nE       assert 1 == 2\nFAILED t.py",
                "assert 1 == 2",
            ),
            (
                "FAIL: test_a\nTraceback (most recent call last):\n  File \"t.py\"\n    f('Error: x')\nKeyError: 'k'\nFAILED",
                "KeyError: 'k'",
            ),
            ("--- FAIL: TestA\n    a_test.go:9: got 1, want 2\nFAIL", "a_test.go:9: got 1, want 2"),
            ("a.py:1:8: F401 `os` is unused\nFound 1 error.", "a.py:1:8: F401 `os` is unused"),
            ("cc a.c\na.c:1:1: error: no type\nmake: *** [Makefile:2: a] Error 1", "a.c:1:1: error: no type"),
            ("sh: 1: jest: not found\nmake: *** [Makefile:2: a] Error 127", "sh: 1: jest: not found"),
            ("a.ts(1,7): error TS2322: wrong type\nFound 1 error.", "a.ts(1,7): error TS2322: wrong type"),
            ("  ✓ shows an Error: text\nTypeError: f is no function\n    at a.js:1:1", "TypeError: f is no function"),
            ("Auto-merging a\nCONFLICT (content): in a\nerror: could not apply 1", "CONFLICT (content): in a"),
            ("starting\nbroken\n[Ended 1 background task.]", "broken"),
            ("", ""),
        ] {
            assert_eq!(super::of(output), expected);
        }
    }
}
