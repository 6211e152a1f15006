//! How a Job stands, from one listing that all of a fleet's members share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bailiwick_engine::locked;
use bailiwick_text as text;
use serde_json::Value;

use super::kubectl::{Failure, Kubectl};
use super::manifest::{CONTAINER, FLEET_LABEL};

const PAUSES: (Duration, Duration) = (Duration::from_millis(150), Duration::from_secs(3));
/// The program could not start, or has said what is wrong. Another Pod would fare the same.
const FINAL_EXIT_CODES: [i64; 5] = [1, 2, 126, 127, 128];
const IMAGE_FAULTS: [&str; 4] = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
/// By default a node begins only ten pulls at once, and tries the others again later.
const THROTTLED: &str = "pull QPS exceeded";
/// The kubelet tries these for ever, and tells of them only in events.
const SETUP_FAULTS: [&str; 3] = ["FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Standing {
    /// In the Pod of this name.
    Running(String),
    /// Kubernetes has not made a Pod, or not a new one.
    NoPod,
    /// The Pod of this name has no container at work yet.
    Starting(String),
    /// The Pod waits for room, which others may make.
    Unscheduled(String),
    /// The Pod lacks something that the settings name.
    Lacking(String),
    Failed(String),
    Gone,
}

/// Of each of a fleet's Jobs, by name.
pub(super) type Standings = Arc<HashMap<String, Standing>>;

/// Asks the cluster only while somebody waits for a Pod, and less often while nothing changes.
#[derive(Default)]
pub(super) struct Lookout(Mutex<HashMap<(Kubectl, String), Look>>);

struct Look {
    begun: Instant,
    next: Instant,
    changed: Instant,
    seen: Result<Standings, Failure>,
}

impl Lookout {
    /// From a listing that began after this call.
    pub fn look(&self, kubectl: &Kubectl, fleet: &str) -> Result<Standings, Failure> {
        let (asked, key) = (Instant::now(), (kubectl.clone(), fleet.to_owned()));
        let mut looks = locked(&self.0);
        let last = looks.get(&key);
        if let Some(last) = last.filter(|last| last.begun > asked) {
            return last.seen.clone();
        }
        std::thread::sleep(last.map_or(Duration::ZERO, |last| last.next.saturating_duration_since(Instant::now())));
        let begun = Instant::now();
        let seen = kubectl.list("jobs,pods", &format!("--selector={FLEET_LABEL}={fleet}")).map(|all| standings(&all));
        let is_same = |last: &&Look| last.seen.as_ref().ok() == seen.as_ref().ok();
        let changed = last.filter(is_same).map_or(begun, |last| last.changed);
        let next = Instant::now() + (changed.elapsed() / 8).max(begun.elapsed()).clamp(PAUSES.0, PAUSES.1);
        looks.insert(key, Look { begun, next, changed, seen: seen.clone() });
        seen
    }
}

/// What the Job's controller last complained of, such as a quota or a rule for Pods.
pub(super) fn why_no_pod(kubectl: &Kubectl, job: &str) -> Option<String> {
    let events = kubectl.list("events", &format!("--field-selector=reason=FailedCreate,involvedObject.name={job}"));
    Some(said(&events.ok()?.pop()?))
}

/// What keeps a Pod from its volumes or its network, unless it has got further since.
pub(super) fn why_stuck(kubectl: &Kubectl, pod: &str) -> Option<String> {
    let newest = kubectl.list("events", &format!("--field-selector=involvedObject.name={pod}")).ok()?.pop()?;
    SETUP_FAULTS.contains(&string(&newest["reason"])).then(|| said(&newest))
}

fn standings(items: &[Value]) -> Standings {
    let of_kind = |kind| items.iter().filter(move |item| item["kind"] == kind);
    let mut pods: HashMap<_, Vec<_>> = HashMap::new();
    for pod in of_kind("Pod") {
        pods.entry(string(&pod["metadata"]["ownerReferences"][0]["uid"])).or_default().push(pod);
    }
    let of_job = |job: &Value| {
        let pods = pods.get(string(&job["metadata"]["uid"])).map_or(&[][..], Vec::as_slice);
        (string(&job["metadata"]["name"]).to_owned(), standing(job, pods))
    };
    Arc::new(of_kind("Job").map(of_job).collect())
}

fn standing(job: &Value, pods: &[&Value]) -> Standing {
    let condition = |kind| each(&job["status"]["conditions"]).find(|it| it["type"] == kind && it["status"] == "True");
    let is_leaving = |item: &Value| item["metadata"]["deletionTimestamp"].is_string();
    // A worker ends well only when nobody has come for it.
    if is_leaving(job) || condition("Complete").is_some() {
        return Standing::Gone;
    }
    let ends =
        || pods.iter().filter_map(|pod| Some(&worker(pod)?["state"]["terminated"])).filter(|end| end.is_object());
    if let Some(end) = ends().find(|end| FINAL_EXIT_CODES.iter().any(|code| end["exitCode"] == *code)) {
        let version = env!("CARGO_PKG_VERSION");
        let next = format!("If the image lacks git or bailiwick {version}, build it from kubernetes/Dockerfile.");
        return Standing::Failed(format!("Its worker failed: {}. {next}", said(end)));
    }
    if let Some(failed) = condition("Failed") {
        let last =
            ends().next_back().map(|end| format!(" A Pod ended with {}, status {}.", said(end), end["exitCode"]));
        return Standing::Failed(format!("Kubernetes gave up: {}.{}", said(failed), last.unwrap_or_default()));
    }
    let is_live =
        |pod: &&&Value| !is_leaving(pod) && !["Failed", "Succeeded"].contains(&string(&pod["status"]["phase"]));
    // Kubernetes may start two Pods for one Job. Only one gets the work.
    let oldest = pods.iter().filter(is_live).min_by_key(|pod| string(&pod["metadata"]["creationTimestamp"]));
    oldest.map_or(Standing::NoPod, |pod| of_pod(pod))
}

fn of_pod(pod: &Value) -> Standing {
    let (status, name) = (&pod["status"], string(&pod["metadata"]["name"]).to_owned());
    if worker(pod).is_some_and(|worker| worker["state"]["running"].is_object()) {
        return Standing::Running(name);
    }
    if let Some(condition) = each(&status["conditions"]).find(|condition| condition["reason"] == "Unschedulable") {
        let next = "Lower `resources` under [kubernetes] in the settings, or check the Pod template";
        let why = said(condition);
        return Standing::Unscheduled(format!("Its Pod cannot be scheduled: {}. {next}.", first_sentence(&why)));
    }
    let lack = |container: &Value| {
        let (waiting, image) = (&container["state"]["waiting"], text::one_line(string(&container["image"]), 200));
        let (reason, why) = (string(&waiting["reason"]), said(waiting));
        if why.contains(THROTTLED) {
            None
        } else if IMAGE_FAULTS.contains(&reason) {
            Some(format!("The image {image} cannot be pulled. Check --image, and that the cluster can read it: {why}."))
        } else if reason.ends_with("Error") && why.starts_with("secret ") {
            let namespace = text::one_line(string(&pod["metadata"]["namespace"]), 100);
            let create = format!("kubectl create secret generic --namespace={namespace}");
            let next = format!("Create it with `{create}`, or correct `secret` under [kubernetes]");
            Some(format!("The Secret is missing from the namespace: {why}. {next}."))
        } else {
            reason.ends_with("Error").then(|| format!("Its Pod cannot start: {why}. Check the Pod template."))
        }
    };
    let mut containers = each(&status["initContainerStatuses"]).chain(each(&status["containerStatuses"]));
    containers.find_map(lack).map_or(Standing::Starting(name), Standing::Lacking)
}

fn worker(pod: &Value) -> Option<&Value> {
    each(&pod["status"]["containerStatuses"]).find(|container| container["name"] == CONTAINER)
}

fn first_sentence(words: &str) -> &str {
    words.split(". ").next().unwrap_or(words)
}

fn said(state: &Value) -> String {
    let words = state["message"].as_str().unwrap_or(string(&state["reason"]));
    text::one_line(words, 1000).trim_end_matches('.').to_owned()
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pull_that_the_node_puts_off_is_no_fault_of_the_image() {
        for (reason, message, is_starting) in [
            ("ErrImagePull", "pull QPS exceeded", true),
            ("ImagePullBackOff", "Back-off pulling image \"i\": ErrImagePull: pull QPS exceeded", true),
            ("ErrImagePull", "not found", false),
        ] {
            let container = json!({"name": CONTAINER, "state": {"waiting": {"reason": reason, "message": message}}});
            let pod = json!({"status": {"containerStatuses": [container]}});
            assert_eq!(matches!(of_pod(&pod), Standing::Starting(_)), is_starting, "{message}");
        }
    }
}
