//! Bedrock, Vertex and Azure, with each kind of credentials.

use super::*;

const CLAUDE: &str = "bedrock/us.anthropic.claude-m-v1:0";
const INVOKE: &str = "/model/us.anthropic.claude-m-v1%3A0/invoke-with-response-stream";

/// Each run makes two requests. The service is dropped before the model behind it.
struct Clouds {
    service: Service,
    model: Model,
}

impl Clouds {
    fn start() -> Self {
        let repo = Repo::new();
        let model = repo.model(&[call("list_files", json!({})), says("all 語 is well")]);
        Self { service: Service::start("clouds", &model.url), model }
    }

    fn person(&self) -> Person {
        let variables = [
            "ANTHROPIC_BEDROCK_BASE_URL",
            "ANTHROPIC_VERTEX_BASE_URL",
            "AZURE_OPENAI_ENDPOINT",
            "AZURE_AUTHORITY_HOST",
        ];
        variables.into_iter().fold(Person::new(), |person, name| person.with(name, &self.service.url))
    }

    /// `person` gets an answer from `model`, and both requests were seen as `expected`.
    #[track_caller]
    fn answers(&self, person: &Person, model: &str, expected: &str) {
        self.service.set(json!({"seen": []}));
        person.asks(model).succeeds().says("all 語 is well");
        assert_eq!(self.service.get("seen"), json!([expected, expected]));
    }
}

/// A cloud's command line, which prints `output` if it is given `args`, and counts its runs.
fn installs_tool(person: &Person, name: &str, args: &str, output: &str) {
    person.installs(name, &format!("[ \"$*\" = '{args}' ] && echo run >> ~/runs && echo '{output}'"));
}

fn tool_runs(person: &Person) -> usize {
    fs::read_to_string(person.home().join("runs")).unwrap_or_default().lines().count()
}

#[test]
fn bedrock_is_signed_for_with_keys_from_variables_or_a_profile_or_takes_its_own_key() {
    let clouds = Clouds::start();
    let person = clouds.person().with("AWS_ACCESS_KEY_ID", "AKIDLASTING");
    person.asks(CLAUDE).exits(1).says("only one of");
    let person = person.with("AWS_SECRET_ACCESS_KEY", "lasting/secret+key").with("AWS_REGION", "eu-west-3");
    clouds.answers(&person, CLAUDE, &format!("{INVOKE} AKIDLASTING in eu-west-3"));
    clouds.answers(&person, "bedrock/qwen.coder", "/openai/v1/chat/completions AKIDLASTING in eu-west-3");
    let path = "/model/arn%3Aaws%3Abedrock%3Ar%3A1%3Aapplication-inference-profile%2Fx/invoke-with-response-stream";
    let profile = "bedrock/arn:aws:bedrock:r:1:application-inference-profile/x";
    clouds.answers(&person, profile, &format!("{path} AKIDLASTING in eu-west-3"));

    let person = person.with("AWS_BEARER_TOKEN_BEDROCK", "bedrock-api-key");
    clouds.answers(
        &person.with("ANTHROPIC_CUSTOM_HEADERS", "anthropic-beta: a, b"),
        CLAUDE,
        &format!("{INVOKE} key a b"),
    );

    let person = clouds.person().with("AWS_PROFILE", "work");
    person.keeps(".aws/config", "[default]\nregion = us-west-2\n[profile work]\nregion = ap-south-1\n");
    let keys = "\u{feff}[work]\r\naws_access_key_id = ASIABRIEF\r\naws_session_token=brief-session-token\r\n";
    person.keeps(".aws/credentials", format!("{keys}aws_secret_access_key = brief/secret+key\r\n"));
    clouds.answers(&person, CLAUDE, &format!("{INVOKE} ASIABRIEF in ap-south-1"));
    person.runs(&["doctor"]).says("bedrock     uses the AWS profile work");

    person.keeps(".aws/credentials", format!("{keys}aws_secret_access_key = wrong\r\n"));
    person.asks(CLAUDE).exits(1).says("the signature does not match: [key]").says("AWS_PROFILE");
}

#[test]
fn each_of_bedrocks_two_services_gets_its_own_routes_and_signature() {
    let clouds = Clouds::start();
    let (runtime, mantle) = ("ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL");
    for (variable, given, model, path) in [
        (mantle, "mantle/anthropic", "default", "mantle/anthropic/v1/messages"),
        (mantle, "mantle/anthropic", "openai.gpt-6-sol", "mantle/openai/v1/responses"),
        (mantle, "mantle", "qwen.coder", "mantle/v1/chat/completions"),
        (runtime, "runtime/openai/v1", "global.openai.gpt-6-sol", "runtime/openai/v1/responses"),
    ] {
        let person = Person::new().with(variable, &format!("{}/{given}", clouds.service.url));
        let person =
            person.with("AWS_ACCESS_KEY_ID", "AKIDLASTING").with("AWS_SECRET_ACCESS_KEY", "lasting/secret+key");
        clouds.answers(&person, &format!("bedrock/{model}"), &format!("/{path} AKIDLASTING in us-east-1"));
    }
}

#[test]
fn a_role_comes_from_aws_itself_once_and_never_from_a_program_in_the_checkout() {
    let clouds = Clouds::start();
    let person = clouds.person();
    person.keeps(".aws/config", "[default]\nrole_arn = r\naws_access_key_id = A\naws_secret_access_key = s\n");
    person
        .asks(CLAUDE)
        .exits(1)
        .says("export-credentials --format process` failed: Not signed in.")
        .says("aws sso login");

    let exported = |end: &str| {
        let keys = json!({
            "Version": 1, "AccessKeyId": "ASIABRIEF", "SecretAccessKey": "brief/secret+key",
            "SessionToken": "brief-session-token", "Expiration": end,
        });
        keys.to_string()
    };
    let args = "configure export-credentials --format process";
    installs_tool(&person, "aws", args, &exported("2099-01-01T00:00:00+00:00"));
    person.repo.sh("mkdir bin; printf '#!/bin/sh\\nexit 9\\n' > bin/aws; chmod +x bin/aws");
    let path = format!("bin:{}/bin:{}", person.repo.root.display(), person.path());
    let person = person.with("PATH", &path);
    clouds.answers(&person, CLAUDE, &format!("{INVOKE} ASIABRIEF in us-east-1"));
    assert_eq!(tool_runs(&person), 1);

    installs_tool(&person, "aws", args, &exported("2020-01-01T00:00:00Z"));
    person.asks(CLAUDE).succeeds();
    assert_eq!(tool_runs(&person), 3);
    assert_eq!(person.files_with("brief-session-token"), "");
}

#[test]
fn an_exception_inside_bedrocks_stream_is_retried() {
    let clouds = Clouds::start();
    clouds.service.set(json!({"exceptions": ["throttlingException"]}));
    let person = clouds.person().with("AWS_BEARER_TOKEN_BEDROCK", "bedrock-api-key");
    person.runs(&["run", "hello"]).succeeds().says("Slow down; trying again").says("all 語 is well");
    assert_eq!(clouds.model.requests()[0]["body"]["model"], "global.anthropic.claude-sonnet-5-6");
}

#[test]
fn vertex_takes_a_persons_default_credentials_a_service_account_or_gclouds_token() {
    let clouds = Clouds::start();
    let (person, token_uri) = (clouds.person(), format!("{}/google/token", clouds.service.url));
    let (claude, predict) = ("vertex/claude-m@1", "publishers/anthropic/models/claude-m@1:streamRawPredict");
    person.asks(claude).exits(1).says("GOOGLE_CLOUD_PROJECT");

    let usual = ".config/gcloud/application_default_credentials.json";
    let mut user = json!({
        "type": "authorized_user", "client_id": "id", "client_secret": "hush", "refresh_token": "1//user-refresh",
        "quota_project_id": "q", "token_uri": token_uri,
    });
    person.keeps(usual, user.to_string());
    clouds.answers(&person, claude, &format!("/v1/projects/q/locations/global/{predict} token-by-user-1 q"));
    user["refresh_token"] = "1//revoked".into();
    person.keeps(usual, user.to_string());
    person.asks(claude).exits(1).says("invalid_grant Bad: [key]").says("gcloud auth application-default login");

    let robot = json!({
        "type": "service_account", "project_id": "p", "client_email": "robot@p.example", "private_key_id": "k1",
        "private_key": clouds.service.get("privateKey"), "token_uri": token_uri,
    });
    let file = person.keeps("robot.json", format!("\u{feff}{robot:#}").replace('\n', "\r\n"));
    let person = person.with("GOOGLE_APPLICATION_CREDENTIALS", &file).with("GOOGLE_CLOUD_LOCATION", "us-east5");
    let chat = "/v1/projects/p/locations/us-east5/endpoints/openapi/chat/completions";
    clouds.answers(&person, "vertex/gemini-m", &format!("{chat} token-by-robot-2"));

    person.keeps("robot.json", r#"{"type": "external_account"}"#);
    installs_tool(&person, "gcloud", "auth application-default print-access-token", "token-from-gcloud");
    let person = person.with("ANTHROPIC_VERTEX_PROJECT_ID", "v").with("CLOUD_ML_REGION", "eu");
    clouds.answers(&person, claude, &format!("/v1/projects/v/locations/eu/{predict} token-from-gcloud"));
    assert_eq!(tool_runs(&person), 1);

    person.keeps("robot.json", "-----BEGIN PRIVATE KEY-----");
    person.asks(claude).exits(1).says("robot.json is not a JSON file of Google's credentials");
}

#[test]
fn azure_takes_its_key_or_a_token_of_entra_for_either_makers_models() {
    let clouds = Clouds::start();
    let (gpt, claude) = ("/openai/v1/responses", "/anthropic/v1/messages");
    let person = clouds.person().with("AZURE_OPENAI_API_KEY", "azure-api-key");
    clouds.answers(&person, "azure/mine", &format!("{gpt} key"));
    clouds.answers(&person, "azure/claude-mine", &format!("{claude} key"));
    person.asks("azure/default").exits(2).says("deployments");

    let person = clouds.person();
    person.asks("azure/mine").exits(1).says("Not signed in.").says("az login");
    let args = "account get-access-token --output json --resource https://cognitiveservices.azure.com";
    installs_tool(&person, "az", args, r#"{"accessToken": "token-from-az", "expires_on": 4000000000}"#);
    clouds.answers(&person, "azure/mine", &format!("{gpt} token-from-az"));
    assert_eq!(tool_runs(&person), 1);

    let file = person.keeps("token", "cluster.signed.token\n");
    let person = person.with("AZURE_TENANT_ID", "tenant").with("AZURE_CLIENT_ID", "app");
    let person = person.with("AZURE_FEDERATED_TOKEN_FILE", &file);
    clouds.answers(&person, "azure/mine", &format!("{gpt} token-by-federation-1"));
    let person = person.with("AZURE_CLIENT_SECRET", "a secret&more=~");
    clouds.answers(&person, "azure/claude-mine", &format!("{claude} token-by-secret-2"));

    let person = person.with("AZURE_OPENAI_AD_TOKEN", "a-stale-token");
    person.asks("azure/mine").exits(1).says("[key] is not valid").says("AZURE_OPENAI_AD_TOKEN");
}

#[test]
fn a_token_that_is_refused_before_its_time_is_fetched_again() {
    let clouds = Clouds::start();
    let person = clouds.person();
    // The first token that it prints is no longer accepted.
    let token = "$([ -e ~/runs ] && echo token-from-az || echo ended)";
    person.installs("az", &format!(r#"echo "{{\"accessToken\": \"{token}\"}}"; echo run >> ~/runs"#));
    clouds.answers(&person, "azure/mine", "/openai/v1/responses token-from-az");
    assert_eq!(tool_runs(&person), 2);
}

#[test]
fn a_gateways_authorization_header_takes_the_place_of_the_clouds_credentials_and_is_not_quoted() {
    let clouds = Clouds::start();
    let mut person = clouds.person().with("GATE", "bedrock-api-key");
    person.repo = person.repo.config("headers.bedrock.Authorization = 'Bearer ${GATE}'");
    clouds.answers(&person, "bedrock/qwen.coder", "/openai/v1/chat/completions key");
    person.with("GATE", "a-wrong-word").asks(CLAUDE).exits(1).says("unknown credentials: Bearer [key]");
}
