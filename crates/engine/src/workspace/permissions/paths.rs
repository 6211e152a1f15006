//! `Read(…)` and `Edit(…)`: gitignore patterns below one of four anchors.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Rule;
use crate::base::paths;

/// The patterns of one settings file that share an anchor. A `!` reaches no further.
struct Group {
    /// As it is written, and where that leads.
    anchors: [PathBuf; 2],
    patterns: Gitignore,
    rules: Vec<(String, Rule)>,
}

pub(crate) struct PathRules(Vec<Group>);

impl PathRules {
    pub(super) fn new(root: &Path, rules: &[Rule], tools: &[&str]) -> Self {
        let mut sorted: Vec<(PathBuf, Vec<(String, Rule)>)> = Vec::new();
        for rule in rules.iter().filter(|rule| tools.contains(&rule.tool.as_str())) {
            let Some((anchor, pattern)) = rule.specifier.as_ref().and_then(|it| anchored(it, root, rule)) else {
                continue;
            };
            match sorted.iter_mut().find(|(known, rules)| *known == anchor && rules[0].1.file == rule.file) {
                Some((_, rules)) => rules.push((pattern, rule.clone())),
                None => sorted.push((anchor, vec![(pattern, rule.clone())])),
            }
        }
        Self(sorted.into_iter().filter_map(|(anchor, rules)| Group::new(anchor, rules)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The rule that covers the absolute `path`.
    pub fn covering(&self, path: &Path) -> Option<&Rule> {
        self.0.iter().find_map(|group| group.covering(path))
    }

    /// The same for a path as someone wrote it. A link counts by both its names.
    pub fn covering_written(&self, folder: &Path, written: &str) -> Option<&Rule> {
        let path: PathBuf = Some(folder.join(written)).filter(|_| !self.is_empty())?.components().collect();
        let as_written = Some(&path).filter(|path| !path.iter().any(|step| step == ".."));
        as_written.and_then(|path| self.covering(path)).or_else(|| self.covering(&paths::real(&path).ok()?))
    }

    /// The covered files below `root`, and those elsewhere that a rule names outright. It walks the whole tree.
    pub fn covered(&self, root: &Path) -> Vec<PathBuf> {
        let named = self.0.iter().flat_map(|group| {
            let names = group.rules.iter().filter_map(|(pattern, _)| pattern.strip_prefix('/'));
            names.map(|name| group.anchors[1].join(name.trim_end_matches("/**")))
        });
        let mut found: Vec<_> = named.filter(|path| !path.starts_with(root) && !root.starts_with(path)).collect();
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                // A folder is taken whole if any name in it would be covered.
                let probe = if is_folder { path.join("\u{1}") } else { path.clone() };
                if self.covering(&probe).is_some() && !(is_folder && self.has_exceptions()) {
                    found.push(path);
                } else if is_folder && ![".git", "node_modules"].iter().any(|name| entry.file_name() == *name) {
                    folders.push(path);
                }
            }
        }
        found
    }

    /// The patterns that deny, as a file of patterns in the folder `top` would have them.
    pub fn patterns_from(&self, top: &Path) -> Vec<String> {
        let spell = |anchor: &Path, pattern: &str| {
            let pattern = pattern.trim_end_matches('/').trim_end_matches("/**");
            match pattern.strip_prefix("/**/").filter(|_| top.starts_with(anchor)) {
                _ if pattern.starts_with('!') => None,
                Some(anywhere) => Some(format!("**/{anywhere}")),
                None if anchor == top || !pattern.contains('/') => Some(pattern.to_owned()),
                None => {
                    Some(format!("/{}", anchor.join(pattern.trim_start_matches('/')).strip_prefix(top).ok()?.display()))
                }
            }
        };
        let all = self.0.iter().flat_map(|group| group.rules.iter().map(|(pattern, _)| (&group.anchors[1], pattern)));
        all.filter_map(|(anchor, pattern)| spell(anchor, pattern)).collect()
    }

    fn has_exceptions(&self) -> bool {
        self.0.iter().any(|group| group.patterns.num_whitelists() > 0)
    }
}

impl Group {
    fn new(anchor: PathBuf, mut rules: Vec<(String, Rule)>) -> Option<Self> {
        let mut builder = GitignoreBuilder::new(".");
        builder.case_insensitive(cfg!(target_os = "macos")).ok()?;
        for (pattern, _) in &mut rules {
            // One that is no pattern still guards that exact path.
            if builder.add_line(None, pattern).is_err() {
                *pattern = globset::escape(pattern);
                let _ = builder.add_line(None, pattern);
            }
        }
        let real = anchor.canonicalize().unwrap_or_else(|_| anchor.clone());
        Some(Self { anchors: [anchor, real], patterns: builder.build().ok()?, rules })
    }

    fn covering(&self, path: &Path) -> Option<&Rule> {
        let relative = self.anchors.iter().find_map(|anchor| path.strip_prefix(anchor).ok())?;
        let found = self.patterns.matched_path_or_any_parents(relative, false);
        let pattern = found.inner().filter(|_| found.is_ignore())?.original();
        self.rules.iter().find(|(own, _)| own == pattern).or(self.rules.first()).map(|(_, rule)| rule)
    }
}

/// The folder that a specifier starts from, and its gitignore pattern there.
fn anchored(specifier: &str, root: &Path, rule: &Rule) -> Option<(PathBuf, String)> {
    if let Some(rest) = specifier.strip_prefix("//") {
        return Some(("/".into(), format!("/{rest}")));
    } else if let Some(rest) = specifier.strip_prefix("~/") {
        return Some((std::env::home_dir()?, format!("/{rest}")));
    } else if specifier.starts_with('/') {
        return Some((rule.anchor.clone(), specifier.to_owned()));
    }
    let (sign, pattern) = specifier.strip_prefix('!').map_or(("", specifier), |rest| ("!", rest));
    let (mut anchor, mut pattern) = (root, pattern.trim_start_matches("./"));
    while let Some(rest) = pattern.strip_prefix("../") {
        (anchor, pattern) = (anchor.parent()?, rest);
    }
    // A deny rule for one folder, as in `secrets/**`, holds at any depth.
    let is_one_folder = pattern.strip_suffix("/**").is_some_and(|folder| !folder.contains('/'));
    let start = if anchor != root {
        "/"
    } else if is_one_folder || pattern.starts_with('#') {
        "**/"
    } else {
        ""
    };
    Some((anchor.to_owned(), format!("{sign}{start}{pattern}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_start_from_their_anchors() {
        for (specifiers, path, expected) in [
            ("./config/live.json", "/r/config/live.json", true),
            ("./config/live.json", "/r/a/config/live.json", false),
            (".env", "/r/a/.env", true),
            (".env", "/other/.env", false),
            ("secrets/**", "/r/a/secrets/b/c", true),
            ("secrets", "/r/secrets/b", true),
            ("src/parts/**", "/r/a/src/parts/b", false),
            ("/docs/*.md", "/settings/docs/a.md", true),
            ("/docs/*.md", "/r/docs/a.md", false),
            ("//etc/**", "/etc/a", true),
            ("../beside/**", "/beside/a", true),
            ("*.json !package.json", "/r/package.json", false),
            ("a{b", "/r/a{b", true),
        ] {
            let (file, anchor) = (PathBuf::new(), PathBuf::from("/settings"));
            let rule = |it: &str| Rule {
                tool: "Read".into(),
                specifier: Some(it.into()),
                file: file.clone(),
                anchor: anchor.clone(),
            };
            let rules =
                PathRules::new(Path::new("/r"), &specifiers.split(' ').map(rule).collect::<Vec<_>>(), &["Read"]);
            assert_eq!(rules.covering(Path::new(path)).is_some(), expected, "{specifiers} {path}");
        }
    }
}
