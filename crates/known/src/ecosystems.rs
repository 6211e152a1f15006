//! Languages and their package managers, one row each. Their files of credentials are in [`crate::credentials`].

type Names = &'static [&'static str];

pub struct Ecosystem {
    /// Programs that write output in a project without being told where.
    pub tools: Names,
    pub lockfiles: &'static [Lockfile],
    /// Folders of build output. One counts where git ignores it, or beside a file whose name ends in a `project_files`.
    pub build_folders: Names,
    pub project_files: Names,
    /// Ignored folders that hold installed packages. A view borrows these from the checkout.
    pub package_folders: Names,
    /// Variables that move build output out of the tree, each with the file below the home folder and the word in it that do too.
    pub output_variables: &'static [(&'static str, Option<(&'static str, &'static str)>)],
    /// Folders so large that they are not searched for secrets.
    pub bulky_folders: Names,
    /// Commands may write these, and wherever the `cache_variables` lead.
    pub caches: &'static [Cache],
    pub cache_variables: Names,
    /// Commands may reach these hosts, and get the variables whose names begin with a `token_variables`.
    pub registries: Names,
    pub token_variables: Names,
    /// Variables that keep a build from starting a daemon, which would act for it outside the guard.
    pub no_daemon: &'static [(&'static str, &'static str)],
}

pub struct Lockfile {
    pub names: Names,
    pub manifests: Names,
    /// Whether the members of a workspace share one in a folder above them.
    pub shared: bool,
}

/// A folder below the home folder.
pub struct Cache {
    pub path: &'static str,
    /// The kernel can only allow what exists, so a missing cache is made if this is installed.
    pub program: Option<&'static str>,
    /// What in it would run code later, outside the guard.
    pub settings: Names,
    /// Whether it gives way to the folder that a variable in [`crate::home`] names.
    pub moves: bool,
}

const NONE: Ecosystem = Ecosystem {
    tools: &[],
    lockfiles: &[],
    build_folders: &[],
    project_files: &[],
    package_folders: &[],
    output_variables: &[],
    bulky_folders: &[],
    caches: &[],
    cache_variables: &[],
    registries: &[],
    token_variables: &[],
    no_daemon: &[],
};

pub const ALL: &[Ecosystem] = &[
    // Rust
    Ecosystem {
        tools: &["cargo"],
        lockfiles: &[shared(&["Cargo.lock"], &["Cargo.toml"])],
        build_folders: &["target"],
        project_files: &["Cargo.toml"],
        output_variables: &[
            ("CARGO_TARGET_DIR", Some((".cargo/config.toml", "target-dir"))),
            ("CARGO_BUILD_TARGET_DIR", None),
            ("CARGO_BUILD_BUILD_DIR", Some((".cargo/config.toml", "build-dir"))),
        ],
        bulky_folders: &["target"],
        caches: &[Cache {
            settings: &["bin", "env", "config", "config.toml", "credentials", "credentials.toml"],
            moves: true,
            ..made_for("cargo", ".cargo")
        }],
        cache_variables: &["CARGO_TARGET_DIR"],
        registries: &["crates.io", "index.crates.io", "static.crates.io"],
        token_variables: &["CARGO_REGISTRIES_"],
        ..NONE
    },
    // JavaScript
    Ecosystem {
        tools: &["npm", "npx", "pnpm", "yarn", "bun", "bunx", "deno"],
        lockfiles: &[
            shared(&["package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml"], &["package.json"]),
            shared(&["bun.lock", "bun.lockb"], &["package.json"]),
            shared(&["deno.lock"], &["deno.json", "deno.jsonc", "package.json"]),
        ],
        build_folders: &["node_modules", ".next", ".nyc_output", ".turbo", ".parcel-cache"],
        project_files: &["package.json", "deno.json", "deno.jsonc"],
        package_folders: &["node_modules", ".yarn", "bower_components"],
        bulky_folders: &["node_modules"],
        caches: &[
            made_for("npm", ".npm"),
            made_for("pnpm", ".local/share/pnpm/store"),
            made_for("bun", ".bun/install/cache"),
            cache(".yarn/berry"),
        ],
        cache_variables: &["npm_config_cache", "NPM_CONFIG_CACHE"],
        registries: &["registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "jsr.io", "npm.jsr.io"],
        token_variables: &["NPM_TOKEN", "NODE_AUTH_TOKEN", "YARN_NPM_AUTH_TOKEN"],
        no_daemon: &[("NX_DAEMON", "false"), ("TURBO_DAEMON", "false")],
        ..NONE
    },
    // Python
    Ecosystem {
        tools: &[
            "uv",
            "uvx",
            "pip",
            "poetry",
            "pdm",
            "hatch",
            "tox",
            "nox",
            "pytest",
            "coverage",
            "mypy",
            "ruff",
            "pre-commit",
        ],
        lockfiles: &[
            shared(&["uv.lock"], &["pyproject.toml"]),
            beside(&["poetry.lock", "pdm.lock", "pylock.toml"], &["pyproject.toml"]),
            beside(&["pixi.lock"], &["pixi.toml", "pyproject.toml"]),
            beside(&["Pipfile.lock"], &["Pipfile"]),
        ],
        build_folders: &[
            "__pycache__",
            ".pytest_cache",
            ".mypy_cache",
            ".ruff_cache",
            ".hypothesis",
            ".tox",
            ".nox",
            ".venv",
        ],
        project_files: &[".py", "pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt"],
        package_folders: &[".venv", ".pixi", "__pypackages__"],
        output_variables: &[("PYTHONPYCACHEPREFIX", None)],
        bulky_folders: &[".venv", "__pycache__"],
        caches: &[cache(".local/share/hatch/env"), cache(".local/share/virtualenv"), cache(".local/share/virtualenvs")],
        cache_variables: &["PIP_CACHE_DIR", "UV_CACHE_DIR"],
        registries: &["pypi.org", "files.pythonhosted.org"],
        ..NONE
    },
    // Go
    Ecosystem {
        tools: &["go"],
        lockfiles: &[shared(&["go.work.sum"], &["go.work", "go.mod"]), beside(&["go.sum"], &["go.mod"])],
        caches: &[made_for("go", "go/pkg"), cache(".config/go/telemetry")],
        cache_variables: &["GOCACHE", "GOMODCACHE"],
        registries: &["proxy.golang.org", "sum.golang.org"],
        ..NONE
    },
    // Maven, sbt and Clojure
    Ecosystem {
        tools: &["mvn", "mvnw", "sbt", "lein"],
        build_folders: &["target"],
        project_files: &["pom.xml", ".sbt", "project.clj", "deps.edn"],
        caches: &[made_for("mvn", ".m2/repository"), cache(".m2/wrapper"), cache(".ivy2")],
        registries: &["repo.maven.apache.org", "repo1.maven.org"],
        ..NONE
    },
    // Gradle
    Ecosystem {
        tools: &["gradle", "gradlew"],
        lockfiles: &[beside(&["gradle.lockfile"], &["build.gradle", "build.gradle.kts"])],
        build_folders: &[".gradle"],
        project_files: &[".gradle", ".gradle.kts"],
        caches: &[Cache {
            settings: &["init.d", "init.gradle", "init.gradle.kts", "gradle.properties"],
            ..made_for("java", ".gradle")
        }],
        cache_variables: &["GRADLE_USER_HOME"],
        registries: &["plugins.gradle.org"],
        ..NONE
    },
    // .NET
    Ecosystem {
        tools: &["dotnet"],
        caches: &[made_for("dotnet", ".nuget/packages")],
        registries: &["api.nuget.org"],
        no_daemon: &[("MSBUILDDISABLENODEREUSE", "1"), ("UseSharedCompilation", "false")],
        ..NONE
    },
    // Ruby
    Ecosystem {
        tools: &["bundle", "rake"],
        lockfiles: &[beside(&["Gemfile.lock"], &["Gemfile"])],
        registries: &["rubygems.org", "index.rubygems.org"],
        ..NONE
    },
    // PHP
    Ecosystem {
        tools: &["composer"],
        lockfiles: &[beside(&["composer.lock"], &["composer.json"])],
        package_folders: &["vendor"],
        registries: &["repo.packagist.org"],
        ..NONE
    },
    // Elixir
    Ecosystem {
        tools: &["mix"],
        lockfiles: &[shared(&["mix.lock"], &["mix.exs"])],
        caches: &[cache(".hex")],
        package_folders: &["deps"],
        registries: &["repo.hex.pm"],
        ..NONE
    },
    // Dart
    Ecosystem {
        tools: &["dart", "flutter"],
        lockfiles: &[shared(&["pubspec.lock"], &["pubspec.yaml"])],
        caches: &[cache(".pub-cache")],
        registries: &["pub.dev"],
        ..NONE
    },
    // Swift
    Ecosystem {
        tools: &["swift", "pod", "xcodebuild"],
        lockfiles: &[beside(&["Package.resolved"], &["Package.swift"]), beside(&["Podfile.lock"], &["Podfile"])],
        package_folders: &["Pods"],
        ..NONE
    },
    // C and C++
    Ecosystem {
        tools: &["cmake", "meson", "ninja"],
        caches: &[cache(".ccache")],
        cache_variables: &["CCACHE_DIR"],
        ..NONE
    },
    // Zig
    Ecosystem { tools: &["zig"], build_folders: &[".zig-cache"], project_files: &[".zig"], ..NONE },
    // Nix
    Ecosystem { tools: &["nix"], lockfiles: &[beside(&["flake.lock"], &["flake.nix"])], ..NONE },
    // dbt
    Ecosystem { tools: &["dbt"], build_folders: &["target"], project_files: &["dbt_project.yml"], ..NONE },
    // Any program
    Ecosystem {
        tools: &["make", "just", "mise", "task"],
        caches: &[made_for("sh", ".cache"), cache("Library/Caches")],
        cache_variables: &["TMPDIR", "XDG_CACHE_HOME"],
        ..NONE
    },
];

/// One column of the table, as in `each(|it| it.registries)`.
pub fn each<T: 'static>(column: fn(&Ecosystem) -> &'static [T]) -> impl Iterator<Item = &'static T> {
    ALL.iter().flat_map(column)
}

const fn beside(names: Names, manifests: Names) -> Lockfile {
    Lockfile { names, manifests, shared: false }
}

const fn shared(names: Names, manifests: Names) -> Lockfile {
    Lockfile { names, manifests, shared: true }
}

const fn cache(path: &'static str) -> Cache {
    Cache { path, program: None, settings: &[], moves: false }
}

const fn made_for(program: &'static str, path: &'static str) -> Cache {
    Cache { program: Some(program), ..cache(path) }
}
