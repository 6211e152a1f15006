//! Files that tools make from another file, or for it: snapshots, golden files and generated code.
//!
//! A name that people also write by hand has no row. So `x.d.ts` goes with `x.ts`, and never with `x.js`.

/// In `name` and `sources`, `{}` stands for the same text. Both start in the same folder.
pub struct Companion {
    pub name: &'static str,
    /// If there are any, `name` is a folder, and the files in it with these endings are meant.
    pub endings: &'static [&'static str],
    /// The likeliest first. One with a `*` stands for any file of that kind.
    pub sources: &'static [&'static str],
    /// It holds no code, so it may outlive its source.
    pub is_snapshot: bool,
}

const fn snapshot(name: &'static str, sources: &'static [&'static str]) -> Companion {
    Companion { name, endings: &[], sources, is_snapshot: true }
}

const fn folder(name: &'static str, sources: &'static [&'static str]) -> Companion {
    Companion { endings: RECORDINGS, ..snapshot(name, sources) }
}

const fn generated(name: &'static str, sources: &'static [&'static str]) -> Companion {
    Companion { is_snapshot: false, ..snapshot(name, sources) }
}

const RECORDINGS: &[&str] = &[
    ".png", ".jpg", ".jpeg", ".webp", ".svg", ".pdf", ".txt", ".json", ".yml", ".yaml", ".xml", ".html", ".raw",
    ".bin", ".dat", ".snap", ".ambr",
];
const PROTO: &[&str] = &["{}.proto"];
const DART: &[&str] = &["{}.dart"];
const TYPESCRIPT: &[&str] = &["{}.ts", "{}.tsx"];

/// Where several rows fit, the sources of the earlier come first.
pub const ALL: &[Companion] = &[
    // Jest, Vitest and Bun; go-snaps; syrupy; Playwright; AVA.
    snapshot("__snapshots__/{}.snap", &["{}", "{}.go"]),
    folder("__screenshots__/{}", &["{}"]),
    snapshot("__snapshots__/{}.ambr", &["{}.py"]),
    folder("__snapshots__/{}", &["{}.py"]),
    folder("{}-snapshots", &["{}"]),
    snapshot("snapshots/{}.js.snap", &["{}.js"]),
    snapshot(".{}.pending-snap", &["{}"]),
    snapshot("{}.snap", &["{}"]),
    // Golden files lie beside their input, or in the test data of a Go package.
    snapshot("{}.golden", &["{}", "{}.input", "{}.in", "{}.go", "{}.txt", "{}.json", "{}.yaml"]),
    snapshot("testdata/{}.golden", &["{}_test.go", "{}.go"]),
    Companion { endings: &[".golden"], ..snapshot("testdata", &["*_test.go"]) },
    snapshot("{}.stderr", &["{}.rs"]),
    generated("{}_pb2.py", PROTO),
    generated("{}_pb2.pyi", PROTO),
    generated("{}_pb2_grpc.py", PROTO),
    generated("{}_pb2_grpc.pyi", PROTO),
    generated("{}.pb.go", PROTO),
    generated("{}_grpc.pb.go", PROTO),
    generated("{}.pb.gw.go", PROTO),
    generated("{}.pb.h", PROTO),
    generated("{}.pb.cc", PROTO),
    generated("{}.grpc.pb.h", PROTO),
    generated("{}.grpc.pb.cc", PROTO),
    generated("{}.pb.dart", PROTO),
    generated("{}.pb.swift", PROTO),
    generated("{}_pb.rb", PROTO),
    generated("{}_pb.js", PROTO),
    generated("{}_pb.ts", PROTO),
    generated("{}_pb.d.ts", PROTO),
    generated("{}.g.dart", DART),
    generated("{}.freezed.dart", DART),
    generated("{}.gr.dart", DART),
    generated("{}.mocks.dart", DART),
    generated("{}_templ.go", &["{}.templ"]),
    generated("{}.sql.go", &["{}.sql"]),
    generated("{}.d.ts", TYPESCRIPT),
    generated("{}.d.mts", &["{}.mts"]),
    generated("{}.d.cts", &["{}.cts"]),
    generated("{}.d.ts.map", TYPESCRIPT),
    generated("{}.js.map", &["{}.ts", "{}.tsx", "{}.jsx", "{}.js"]),
    generated("{}.mjs.map", &["{}.mts", "{}.mjs"]),
    generated("{}.cjs.map", &["{}.cts", "{}.cjs"]),
    generated("{}.css.map", &["{}.scss", "{}.sass", "{}.less", "{}.css"]),
];

/// insta names a snapshot by the path of its module, with `__` between the steps.
pub const INSTA: [&str; 2] = ["snapshots/{}.snap", "snapshots/{}.snap.new"];
/// The files of a Rust module whose name is not its file's.
pub const RUST_ROOTS: [&str; 3] = ["mod.rs", "lib.rs", "main.rs"];
