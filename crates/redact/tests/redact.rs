//! Every secret here is made up.

use std::fs;
use std::path::Path;

use bailiwick_redact::{Index, Redactor, named_files, without_home_paths};
use proptest::prelude::*;

fn knowing(name: &str, content: impl AsRef<[u8]>) -> Redactor {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), content).unwrap();
    let mut redactor = Redactor::default();
    redactor.learn(&folder.path().join(name));
    redactor
}

#[test]
fn a_value_is_learnt_in_any_usual_spelling() {
    let utf16: Vec<u8> = "\u{feff}DB_PASS=DUMMYvalue\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(knowing(".env", utf16).redact("DUMMYvalue"), "[redacted]");
    for (name, content) in [
        (".env", "\u{feff}DB_PASS=DUMMYvalue\r\nA=1\r\n"),
        (".env", "A=1\rexport DB_PASS = 'DUMMYvalue' # note\r"),
        (".env", "DB_PASS=\"DUMMYvalue\"# note"),
        (".env", "DB_PASS=DUMMYvalue\t# note"),
        (".env", "DB_PASS=`DUMMYvalue`"),
        (".env", "# DB_PASS=DUMMYvalue"),
        (".env", "DB_PASS: DUMMYvalue"),
        (".env", "TOKEN_FOR_DB=DUMMYvalue"),
        (".env", "DB_PASS=${OTHER:-DUMMYvalue}"),
        (".env", "NOTE=\"left open\nDB_PASS=\"DUMMYvalue\""),
        (".env", "SIGNING_KEY=\"first line 1\nDUMMYvalue\nlast\"\nA=1"),
        (".env", "SIGNING_KEY=\"\nDUMMYvalue\n\""),
        (".env", "GCP='{\"type\":\"x\",\"n\":1,\"client_secret\":\"DUMMYvalue\"}'"),
        (".env", "DB=postgres://app:DUMMY%76alue@db/app"),
        (".env", "DB=app:DUMMYvalue@tcp(db:3306)/app"),
        (".env", "DB=Server=db;Password=DUMMYvalue;"),
        (".env", "SLACK_WEBHOOK_URL=https://hooks.example.org/services/T0/B0/DUMMYvalue"),
        (".npmrc", "registry=https://r.example/\n//r.example/:_authToken=DUMMYvalue"),
        (".netrc", "machine example.org login me password DUMMYvalue"),
        (".pgpass", "db:5432:*:app:DUMMYvalue"),
        (".git-credentials", "https://me:DUMMYvalue@git.example"),
        ("credentials.toml", "[registry]\ntoken = \"DUMMYvalue\""),
        ("settings.xml", "<server><password>DUMMYvalue</password></server>"),
        ("NuGet.Config", "<add key=\"ClearTextPassword\" value=\"DUMMYvalue\" />"),
        ("config.json", "{\"auths\":{\"r.example\":{\"auth\":\"DUMMYvalue\"}}}"),
    ] {
        assert_eq!(knowing(name, content).redact("got DUMMYvalue."), "got [redacted].", "{content}");
    }
    for value in ["(DUMMY)paren", "DUMMY${x}y", "DUMMYxxxxxx", "DUMMYSECRET"] {
        assert_eq!(knowing(".env", format!("DB_PASS='{value}'")).redact(value), "[redacted]");
    }
    let mut redactor = knowing(".env", "A_PASSWORD=\"two \\\"words\\\" #1\"\nB=q7Zp2Lx9Vt4Rk8Wm\nC_SECRET=pässwörd1");
    assert_eq!(redactor.redact("two \"words\" #1, pässwörd1, q7Zp2Lx9V…"), "[redacted], [redacted], [redacted]…");
}

#[test]
fn short_passwords_as_people_make_them_up_are_learnt() {
    for (name, value) in [
        ("DBPASS", "Dummy4ef"),
        ("DBPWD", "dummy9dummy"),
        ("BASIC_AUTH", "admin:dummy22"),
        ("FTP_PASSWORD", "/x9Kq/77zz"),
        ("APP_SALT", "dummy123"),
        ("P3_PASSWORD", "<Ab3$x9>"),
    ] {
        assert_eq!(knowing(".env", format!("{name}={value}\n")).redact(&format!("no: {value}")), "no: [redacted]");
    }
}

#[test]
fn ordinary_values_are_left_alone() {
    let values = [
        ("AWS_REGION", "eu-central-1"),
        ("PROJECT", "billing-service-2024"),
        ("CACHE_KEY_PREFIX", "session"),
        ("SESSION_KEY", "user_session"),
        ("STORAGE_KEY", "userSettings"),
        ("PORT", "543210"),
        ("PROXY_BYPASS", "intranet.example"),
        ("DB_PASSWORD", "/run/secrets/db"),
        ("TOKEN_TTL", "86400000"),
        ("GIT_SHA", "d9f5eb7a6c405e2dabbdec618276c297e01fd454"),
        ("LLM", "claude-sonnet-4-5-20250929"),
        ("SIZE_OF", "m5.24xlarge"),
        ("API", "https://api.example.com/v1/customers"),
        ("AUTH_URL", "https://login.example.com/oauth2/authorize"),
        ("SSH_KEY", "/etc/keys/id_ed25519"),
        ("ADMIN", "ann.lee2@example.com"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("DB_USER", "shop_app"),
        ("DB_PASSWORD", "shop_app"),
        ("API_KEY", "your-api-key"),
    ];
    let file: String = values.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
    assert_eq!(knowing(".env", &file).redact(&file), file);
}

#[test]
fn a_password_that_is_a_word_is_hidden_only_where_it_is_the_password() {
    let mut redactor = knowing(".env", "JWT_SECRET=session\n");
    assert_eq!(redactor.redact("src/session JWT_SECRET=session"), "src/session JWT_SECRET=[redacted]");
    for (command, expected) in
        [("echo $JWT_SECRET", "[redacted]"), ("cut -c12- a/.env", "[redacted]"), ("ls", "session")]
    {
        redactor.expect_output_of(command);
        assert_eq!(redactor.redact("session"), expected);
    }
}

const BODY: &str = "DUMMYb3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAA";

/// Texts with `@@` where the secret goes.
fn secrets_in_context() -> Vec<(&'static str, String)> {
    let words = [
        "origin\thttps://me:@@@git.example/x.git (fetch)",
        "redis://:@@@cache:6379/0",
        "mysql -uroot -p@@ app",
        "$ /usr/bin/curl -s -u admin:@@ localhost",
        "curl --user 'admin:@@' localhost",
        "sshpass -p @@ ssh host",
        "docker login -u me -p @@",
        "redis-cli -a @@ ping",
        "openssl rsa -passin pass:@@",
        "tool --password @@ --db-password=@@ --api-key \"@@\"",
        "PGPASSWORD=@@ psql",
        "password: @@\n",
        "Bearer @@ was rejected",
        "GET /a?access_token=@@&b=1",
        "-H 'Authorization: Bearer @@'",
        "{\"Authorization\": \"Basic @@\"}",
    ];
    let tokens = [
        ("Error: invalid key @@.", ["sk_live_", "DUMMYstripe0123456789"].concat()),
        ("(@@)", ["ghp_", &"DUMMY1".repeat(6)].concat()),
        ("id=@@,", ["AKIA", "DUMMY234DUMMY567"].concat()),
        ("@@", ["npm_", &"DUMMY1".repeat(6)].concat()),
        ("@@", ["sk-ant-", "api03-DUMMY0123456789abcdef"].concat()),
        ("jwt @@ ", ["eyJhbGciOiJIUzI1NiJ9", "eyJzdWIiOiJEVU1NWTEyMyJ9", "DUMMYsignature0123456789"].join(".")),
        ("https://@@@git.example/x", "DUMMY0123456789abc".into()),
        ("  \"client_secret\": \"@@\",", "DUMMY0123456789abc".into()),
        ("-----BEGIN OPENSSH PRIVATE KEY-----\n@@\n@@\n-----END OPENSSH PRIVATE KEY-----\n", BODY.into()),
        ("\"-----BEGIN PRIVATE KEY-----\\n@@\\n@@\\n-----END PRIVATE KEY-----\\n\"", BODY.into()),
    ];
    words.into_iter().map(|text| (text, "DUMMYpw1".to_owned())).chain(tokens).collect()
}

#[test]
fn a_secret_is_known_by_its_place_or_its_shape() {
    for (text, secret) in secrets_in_context() {
        let expected = text.replace("@@", "[redacted]");
        assert_eq!(Redactor::default().redact(&text.replace("@@", &secret)), expected);
        assert_eq!(Redactor::default().redact_for_record(&text.replace("@@", &secret)), expected);
        assert_eq!(Redactor::default().redact(&expected), expected);
    }
}

#[test]
fn source_code_is_left_alone() {
    let source = "let token = next_token(&mut lexer); let secret = X25519StaticSecret::new(rng);\n\
        password: String,\n  secret_key: Ed25519PrivateKey\nconnect(password=db_password, token=self.token)\n\
        const TOKEN_HEADER = \"x-auth-token\"; API_KEY=$API_KEY TOKEN=${{ secrets.TOKEN }}\n\
        postgres://user:password@localhost/db https://${USER}:${PASS}@host http://localhost:4873/@scope/name\n\
        Pass --password with care. mkdir -p build; docker run -p 8080:80 -u 1000:1000 mysql; cargo test -p app2\n\
        checksum = \"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08\" task-list-of-things-to-do\n\
        if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") { parseEncryptedPrivateKey(pem) }\n\
        headers[\"authorization\"] = \"Basic \" + b64encode(account)\n\
        {\"nextPageToken\": \"q7Zp2Lx9Vt4Rk8Wm\"} Authorization: Bearer <token>\n";
    assert_eq!(Redactor::default().redact(source), source);
}

#[test]
fn a_record_hides_even_a_plain_password() {
    let line = "TOKEN=sunshine tool --password sunshine; aws configure set aws_secret_access_key DUMMYpw1x";
    let safe = "TOKEN=[redacted] tool --password [redacted]; aws configure set aws_secret_access_key [redacted]";
    assert_eq!(Redactor::default().redact_for_record(line), safe);
    assert!(!Redactor::default().redact_for_record("echo DUMMYpw1 | docker login --password-stdin").contains("DUMMY"));
    let failure = "KeyError: 'token' in test_password_reset at d9f5eb7a6c405e2dabbdec618276c297e01fd454";
    assert_eq!(Redactor::default().redact_for_record(failure), failure);
}

#[test]
fn a_stream_may_be_split_anywhere() {
    let streamed = |redactor: &mut Redactor, pieces: &mut dyn Iterator<Item = &[u8]>| {
        let safe: Vec<u8> = pieces.flat_map(|piece| redactor.push(piece)).collect();
        String::from_utf8([safe, redactor.finish()].concat()).unwrap()
    };
    let stream = b"a s3cr3t-s3 b s3cr3t-s3-longer s3cr";
    for size in 1..stream.len() {
        let mut redactor = knowing(".env", "A_TOKEN=s3cr3t-s3\nB_TOKEN=s3cr3t-s3-longer");
        assert_eq!(streamed(&mut redactor, &mut stream.chunks(size)), "a [redacted] b [redacted] s3cr", "{size}");
    }
    for (text, secret) in secrets_in_context() {
        let text = "filler\n".repeat(150) + text;
        let whole = text.replace("@@", &secret).into_bytes();
        for cut in 1050..whole.len() {
            let safe = streamed(&mut Redactor::default(), &mut [&whole[..cut], &whole[cut..]].into_iter());
            assert_eq!(safe[1050..], text.replace("@@", "[redacted]")[1050..], "cut at {}", cut - 1050);
        }
    }
    assert_eq!(Redactor::default().push(b"Password: ....."), b"Password: .....");
}

#[test]
fn the_index_follows_files_that_come_and_go_at_any_depth() {
    let (root, state) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let put = |path: &str| {
        fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
        fs::write(root.path().join(path), "").unwrap();
    };
    let expect = |must_check, expected: &[&str]| {
        let files = Index::new(root.path(), state.path().join("list")).files(must_check);
        let files: Vec<_> = files.iter().map(|file| file.strip_prefix(root.path()).unwrap()).collect();
        assert_eq!(files, expected.iter().map(Path::new).collect::<Vec<_>>());
    };
    ["a/b/c/.env", "a/main.rs", "node_modules/x/.env"].into_iter().for_each(put);
    expect(false, &["a/b/c/.env"]);
    put("a/tls.key");
    expect(false, &["a/tls.key", "a/b/c/.env"]);
    fs::rename(root.path().join("a/b"), root.path().join("z")).unwrap();
    (0..300).for_each(|n| put(&format!("many/{n}/f")));
    expect(false, &["a/tls.key", "z/c/.env"]);
    put("many/7/.env");
    expect(true, &["a/tls.key", "many/7/.env", "z/c/.env"]);
    fs::write(state.path().join("list"), "3\0gone").unwrap();
    expect(false, &["a/tls.key", "many/7/.env", "z/c/.env"]);
}

const PIECES: &[&str] = &[
    "password",
    "API_KEY",
    "--token",
    "Authorization",
    "Bearer",
    "=",
    ":",
    " ",
    "\n",
    "\r",
    "\"",
    "'",
    "\\",
    "é",
    "…",
    "@",
    "://",
    "/",
    "~",
    "/home/",
    "{",
    "#",
    "curl -u",
    "mysql -p",
    "-u",
    "DUMMY0123456789abc",
    "ghp_",
    "key",
    " value=",
    ".",
    "-----BEGIN PRIVATE KEY-----",
    "-----END ",
    "*",
    "$",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn fuzz_no_text_upsets_it(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24), size in 1..20_usize) {
        let text = pieces.concat();
        let mut redactor = knowing(".env", &text);
        let places = redactor.secrets_in(&text);
        prop_assert!(places.iter().all(|place| text.get(place.clone()).is_some()));
        prop_assert!(places.windows(2).all(|pair| pair[0].end <= pair[1].start));
        prop_assert_eq!(redactor.redact(&text).matches("[redacted]").count(), places.len());
        text.as_bytes().chunks(size).for_each(|piece| drop(redactor.push(piece)));
        without_home_paths(&redactor.redact_for_record(&text), Path::new("/home/a/b"));
        named_files(&text.replace('/', ""), Path::new("/absent"));
    }
}
