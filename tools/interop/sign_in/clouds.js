// Bedrock, Vertex and Azure with their token servers, in front of the scripted model.
// AWS's own libraries check each signature and frame each event.

import { generateKeyPairSync, verify } from "node:crypto";
import { EventStreamCodec } from "@smithy/eventstream-codec";
import { Hash } from "@smithy/hash-node";
import { SignatureV4 } from "@smithy/signature-v4";
import express from "express";
import { askModel, demand, serve } from "./service.js";

const AWS_KEYS = { AKIDLASTING: { secretAccessKey: "lasting/secret+key" } };
AWS_KEYS.ASIABRIEF = { secretAccessKey: "brief/secret+key", sessionToken: "brief-session-token" };
const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const codec = new EventStreamCodec((bytes) => Buffer.from(bytes).toString(), Buffer.from);
const state = {
  privateKey: privateKey.export({ type: "pkcs8", format: "pem" }),
  /** Each request that was answered, as its path and who made it. */
  seen: [],
  /** The tokens that are accepted, each with the service that it is for. */
  tokens: { "token-from-gcloud": "google", "token-from-az": "https://cognitiveservices.azure.com" },
  issued: 0,
  /** The exceptions that end Bedrock's next streams. */
  exceptions: [],
};

/** @typedef {import("express").Request} Request */

/** @param {Request} request */
async function awsCaller(request) {
  const { authorization = "" } = request.headers;
  if (authorization === "Bearer bedrock-api-key") return "key";
  const [, id, region, names] = /Credential=(\w+)\/\d+\/([\w-]+)\/.*SignedHeaders=([^,]+)/.exec(authorization) ?? [];
  demand(AWS_KEYS[id], 403, { message: `unknown credentials: ${authorization}` });
  const credentials = { accessKeyId: id, ...AWS_KEYS[id] };
  const sha256 = Hash.bind(null, "sha256");
  const service = request.path.startsWith("/mantle/") ? "bedrock-mantle" : "bedrock";
  const signer = new SignatureV4({ credentials, region, service, sha256, applyChecksum: false });
  const headers = Object.fromEntries(names.split(";").map((name) => [name, request.headers[name]]));
  const signingDate = new Date(headers["x-amz-date"].replace(/(....)(..)(..T..)(..)/, "$1-$2-$3:$4:"));
  demand(headers.host && Math.abs(signingDate - Date.now()) < 300_000, 403, { message: "signature expired" });
  const signed = await signer.sign(
    { method: "POST", path: request.path, headers, body: request.body },
    { signingDate },
  );
  const message = `the signature does not match: ${headers["x-amz-security-token"]}`;
  demand(signed.headers.authorization === authorization, 403, { message });
  return `${id} in ${region}`;
}

/**
 * @param {Request} request
 * @param {string} service
 */
function bearer(request, service) {
  const token = request.headers.authorization?.replace("Bearer ", "");
  demand(state.tokens[token] === service, 401, `${token} is not valid for ${service}`);
  return token;
}

/**
 * @param {string} how
 * @param {string} service
 */
function issue(how, service) {
  const token = `token-by-${how}-${++state.issued}`;
  state.tokens[token] = service;
  return { access_token: token, expires_in: 3599, token_type: "Bearer" };
}

/**
 * @param {Record<string, string>} names
 * @param {object} payload
 */
function frame(names, payload) {
  const headers = Object.entries(names).map(([name, value]) => [name, { type: "string", value }]);
  return codec.encode({ headers: Object.fromEntries(headers), body: Buffer.from(JSON.stringify(payload)) });
}

/** @param {Record<string, string>} form */
function googleGrant(form) {
  const refused = { error: "invalid_grant", error_description: `Bad: ${form.refresh_token}` };
  if (form.grant_type === "refresh_token") {
    demand(`${form.client_id} ${form.client_secret} ${form.refresh_token}` === "id hush 1//user-refresh", 400, refused);
    return issue("user", "google");
  }
  const [header, claims, signature] = form.assertion.split(".");
  const read = (part) => JSON.parse(Buffer.from(part, "base64url"));
  const { iss, aud, scope, iat, exp } = read(claims);
  const checks = [
    form.grant_type === "urn:ietf:params:oauth:grant-type:jwt-bearer",
    verify("sha256", Buffer.from(`${header}.${claims}`), publicKey, Buffer.from(signature, "base64url")),
    read(header).alg === "RS256" && read(header).kid === "k1",
    iss === "robot@p.example" && aud === "https://oauth2.googleapis.com/token" && scope.endsWith("/cloud-platform"),
    Math.abs(iat - Date.now() / 1000) < 300 && exp - iat <= 3600,
  ];
  demand(checks.every(Boolean), 400, refused);
  return issue("robot", "google");
}

/** @param {Record<string, string>} form */
function entraGrant(form) {
  const isFederated =
    form.client_assertion === "cluster.signed.token" &&
    form.client_assertion_type === "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
  const isKnown = form.client_id === "app" && (isFederated || form.client_secret === "a secret&more=~");
  demand(isKnown && form.grant_type === "client_credentials", 401, { error: "invalid_client" });
  return issue(isFederated ? "federation" : "secret", form.scope.replace(/\/\.default$/, ""));
}

serve(state, (app) => {
  app.post("/google/token", express.urlencoded(), ({ body }, response) => response.json(googleGrant(body)));
  app.post("/tenant/oauth2/v2.0/token", express.urlencoded(), ({ body }, response) => response.json(entraGrant(body)));
  app.use(express.raw({ type: "application/json", limit: "10mb" }));

  app.post("/model/:model/invoke-with-response-stream", async (request, response) => {
    const caller = await awsCaller(request);
    const { anthropic_version, anthropic_beta = [], ...body } = JSON.parse(request.body);
    const isPlain = !("model" in body || "stream" in body || request.headers["anthropic-beta"]);
    demand(isPlain && anthropic_version === "bedrock-2023-05-31", 400, { message: "Malformed input request" });
    state.seen.push([request.path, caller, ...anthropic_beta].join(" "));
    const stream = await askModel("messages", { ...body, model: request.params.model, stream: true });
    const frames = [...stream.matchAll(/^data: (.*)/gm)].map(([, data]) =>
      frame({ ":message-type": "event", ":event-type": "chunk" }, { bytes: Buffer.from(data).toString("base64") }),
    );
    const exception = state.exceptions.shift();
    if (exception) {
      const last = frame({ ":message-type": "exception", ":exception-type": exception }, { message: "Slow down." });
      frames.splice(1, Infinity, last);
    }
    response.type("application/vnd.amazon.eventstream").end(Buffer.concat(frames));
  });

  /**
   * @param {string | RegExp} route
   * @param {string} path at the scripted model
   * @param {(request: Request, body: any) => string | Promise<string>} admit checks the request, and names its caller
   */
  const pass = (route, path, admit) =>
    app.post(route, async (request, response) => {
      const body = JSON.parse(request.body);
      const caller = await admit(request, body);
      state.seen.push(`${request.originalUrl} ${caller}`);
      response.type("text/event-stream").end(await askModel(path, body));
    });
  const google = (request) => [bearer(request, "google"), request.headers["x-goog-user-project"]].join(" ").trim();
  const azure = (header, service) => (request) =>
    request.headers[header] === "azure-api-key" && !request.headers.authorization ? "key" : bearer(request, service);

  pass("/openai/v1/chat/completions", "chat/completions", awsCaller);
  pass(/^\/v1\/projects\/.*\/publishers\/anthropic\/models\/[^/]+:streamRawPredict$/, "messages", (request, body) => {
    demand(!body.model && body.stream && body.anthropic_version === "vertex-2023-10-16", 400, "wrong fields");
    return google(request);
  });
  pass(/^\/v1\/projects\/.*\/endpoints\/openapi\/chat\/completions$/, "chat/completions", (request, body) => {
    demand(body.model.startsWith("google/"), 400, "the model needs its publisher");
    return google(request);
  });
  pass("/runtime/openai/v1/responses", "responses", awsCaller);
  pass("/mantle/v1/chat/completions", "chat/completions", awsCaller);
  pass("/mantle/openai/v1/responses", "responses", awsCaller);
  pass("/mantle/anthropic/v1/messages", "messages", (request, body) => {
    demand(request.headers["anthropic-version"] === "2023-06-01", 400, "no version");
    demand(body.stream && body.model.startsWith("anthropic."), 400, "wrong fields");
    return awsCaller(request);
  });
  pass("/openai/v1/responses", "responses", azure("api-key", "https://cognitiveservices.azure.com"));
  pass("/anthropic/v1/messages", "messages", (request) => {
    demand(request.headers["anthropic-version"] === "2023-06-01", 400, "no version");
    return azure("x-api-key", "https://ai.azure.com")(request);
  });
});
