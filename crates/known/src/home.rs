//! Where tools keep their files below the home folder, unless a variable says otherwise.

use std::env;
use std::path::{Path, PathBuf};

/// A folder below the home folder, and the variable that moves it. The first that fits and is set counts.
const MOVED: &[(&str, &str)] = &[
    (".cargo", "CARGO_HOME"),
    (".claude", "CLAUDE_CONFIG_DIR"),
    (".codex", "CODEX_HOME"),
    (".config/gcloud", "CLOUDSDK_CONFIG"),
    (".config/gh", "GH_CONFIG_DIR"),
    (".config", "XDG_CONFIG_HOME"),
    (".docker", "DOCKER_CONFIG"),
    (".gnupg", "GNUPGHOME"),
    (".gradle", "GRADLE_USER_HOME"),
    (".local/share", "XDG_DATA_HOME"),
    (".local/state", "XDG_STATE_HOME"),
    (".password-store", "PASSWORD_STORE_DIR"),
];

/// A path below the home folder, or wherever a variable has moved it.
pub fn in_home(path: &str) -> Option<PathBuf> {
    moved(path).or_else(|| Some(env::home_dir()?.join(path)))
}

/// Only if a variable has moved it.
pub fn moved(path: &str) -> Option<PathBuf> {
    MOVED.iter().find_map(|(folder, variable)| {
        let rest = Path::new(path).strip_prefix(folder).ok()?;
        let mut moved = PathBuf::from(env::var_os(variable)?);
        moved.extend(rest);
        moved.is_absolute().then_some(moved)
    })
}

/// Where programs keep their data, state and settings: the usual folders, and those of tools that have their own.
pub const DATA_FOLDERS: &str = ".config .local/share .local/state .android .cmake .conan2 .dotnet .java .konan .kotlin \
                                .m2 .matplotlib .node-gyp .nuget .pki .rustup .sbt .stack .swiftpm .yarn";
/// What stands before a tool's name in the path of its own data.
pub const DATA_OF_A_TOOL: [&str; 4] = [".local/share/", ".local/state/", "Library/", "Library/Application Support/"];
pub const MACOS_DATA_FOLDERS: [&str; 2] = ["Library/Application Support", "Library/Logs"];

/// What shells, editors, agents, git and the desktop run later, by the folder that it lies in.
pub const RUNS_LATER: &[(&str, &str)] = &[
    (
        "",
        ".bash_login .bash_logout .bash_profile .bashrc .bashrc.d .bin .claude .codex .cursor .emacs .emacs.d .gemini \
         .git .git-templates .gitconfig .githooks .ipython .jupyter .oh-my-zsh .pi .profile .profile.d .tmux .tmux.conf \
         .vim .vimrc .vscode .vscode-server .xinitrc .xprofile .zlogin .zprofile .zsh .zshenv .zshrc .zshrc.d",
    ),
    (
        ".config/",
        "alacritty autostart autostart-scripts bailiwick bash claude Code containers Cursor direnv elvish emacs \
         environment.d fish ghostty git go/env helix home-manager husky hypr i3 JetBrains jj kitty mimeapps.list \
         mise/conf.d mise/config.toml nix nixpkgs nushell nvim opencode plasma-workspace pnpm/rc powershell shell \
         starship.toml sublime-text sway systemd tmux uv/uv.toml vim VSCodium wezterm xonsh zed zsh",
    ),
    (".local/", "bin lib libexec"),
    (
        ".local/share/",
        "applications bash-completion chezmoi claude dbus-1 direnv fish flatpak gh gnome-shell JetBrains nvim opencode \
         systemd zinit zsh",
    ),
    (".sbt/", "1.0/global.sbt 1.0/plugins"),
    ("Library/Application Support/", "Claude Code Cursor JetBrains iTerm2 nushell VSCodium"),
];
