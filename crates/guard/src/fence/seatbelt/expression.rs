//! Seatbelt's regular expressions are of the old kind: bytes, plain groups, no counts and no escapes for bytes.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, ClassBytes, Hir, HirKind, Repetition};

const SPECIAL: &[u8] = br"\.^$*+?()[]{}|";
/// Dialects differ on these between brackets, so they are kept out.
const SPECIAL_IN_BRACKETS: &[u8] = br"\]^-[";

/// Matches what `pattern` matches in `root`, and all below that. `None` if that is nothing.
pub(super) fn below(root: &Path, pattern: &str, any_case: bool) -> Option<Vec<u8>> {
    let mut parser = ParserBuilder::new();
    parser.unicode(false).utf8(false).dot_matches_new_line(true).case_insensitive(any_case);
    let root = root.as_os_str().as_bytes();
    let (root, inner) =
        (quoted(root.strip_suffix(b"/").unwrap_or(root)), written(&parser.build().parse(pattern).ok()?)?);
    Some([b"^", &root[..], b"/", &inner, b"(/|$)"].concat())
}

fn written(hir: &Hir) -> Option<Vec<u8>> {
    Some(match hir.kind() {
        // A pattern stands for a whole path, so its only anchors are at its two ends.
        HirKind::Empty | HirKind::Look(_) => Vec::new(),
        HirKind::Literal(literal) => quoted(&literal.0),
        HirKind::Class(Class::Bytes(class)) => one_of(class)?,
        HirKind::Class(Class::Unicode(class)) => one_of(&class.to_byte_class()?)?,
        HirKind::Capture(group) => written(&group.sub)?,
        HirKind::Concat(parts) => parts.iter().map(written).collect::<Option<Vec<_>>>()?.concat(),
        HirKind::Alternation(parts) => either(parts.iter().filter_map(written).collect())?,
        HirKind::Repetition(Repetition { min, max, sub, .. }) => {
            let (once, mut all) = (written(sub)?, Vec::new());
            let once = if matches!(sub.kind(), HirKind::Class(_)) { once } else { [b"(", &once[..], b")"].concat() };
            (0..*min).for_each(|_| all.extend(&once));
            match max {
                None => all.extend([&once[..], b"*"].concat()),
                Some(max) => (*min..*max).for_each(|_| all.extend([&once[..], b"?"].concat())),
            }
            all
        }
    })
}

fn either(mut choices: Vec<Vec<u8>>) -> Option<Vec<u8>> {
    let may_be_empty = choices.iter().any(Vec::is_empty);
    choices.retain(|choice| !choice.is_empty());
    match choices.is_empty() {
        true => may_be_empty.then(Vec::new),
        false => Some([b"(", &choices.join(&b'|')[..], b")", &b"?"[..may_be_empty.into()]].concat()),
    }
}

/// No path holds a NUL byte.
fn one_of(class: &ClassBytes) -> Option<Vec<u8>> {
    let holds = |byte: &u8| class.iter().any(|range| (range.start()..=range.end()).contains(byte));
    let (inside, outside): (Vec<u8>, Vec<u8>) = (1..=u8::MAX).partition(holds);
    let is_special = |byte: &u8| SPECIAL_IN_BRACKETS.contains(byte);
    if outside.is_empty() {
        return Some(b".".into());
    } else if outside.len() < inside.len() && !outside.iter().any(is_special) {
        return Some([b"[^", &outside[..], b"]"].concat());
    }
    let (special, plain): (Vec<u8>, Vec<u8>) = inside.into_iter().partition(is_special);
    let plain = (!plain.is_empty()).then(|| [b"[", &plain[..], b"]"].concat());
    match special.is_empty() {
        true => plain,
        false => either(special.iter().map(|byte| quoted(&[*byte])).chain(plain).collect()),
    }
}

fn quoted(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().flat_map(|byte| SPECIAL.contains(byte).then_some(b'\\').into_iter().chain([*byte])).collect()
}
