//! `weir auth`, as the real binary against the real binary.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::github::{ACCESS_TOKEN, CLIENT_ID, CLIENT_SECRET};
use super::{StandIn, Visit, location, tier_of};
use crate::support::{Api, Backend, Process, Reply, Stores, weir_command};

fn auth(home: &TempDir, args: &[&str]) -> Command {
    let mut command = weir_command();
    command.arg("auth").args(args).env("HOME", home.path());
    command
}

/// Whether it succeeded, and all that it printed.
fn run(home: &TempDir, args: &[&str]) -> (bool, String) {
    let output = auth(home, args).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Runs `weir auth github`, and follows its link as a browser would.
async fn sign_in(home: &TempDir, weir: &Api) -> (bool, String) {
    let mut command = auth(home, &["github", "--no-browser", "--url", &weir.url]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap());
    let link = said.by_ref().lines().nth(1).unwrap().unwrap();
    let loopback = location(&Visit::begin(weir, link.strip_prefix(&weir.url).unwrap()).await.finish(weir).await);

    let stray = loopback.join("/callback?state=other&code=other").unwrap();
    assert_eq!(Reply::to(weir.http.get(stray)).await.status, 403);
    assert_eq!(Reply::to(weir.http.get(loopback)).await.status, 200);
    let mut rest = String::new();
    said.read_to_string(&mut rest).unwrap();
    (child.wait().unwrap().success(), rest)
}

#[track_caller]
fn assert_ends((succeeded, said): (bool, String), should_succeed: bool, words: &str) {
    assert!(succeeded == should_succeed && said.contains(words), "{succeeded}: {said}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_signs_in_inspects_the_token_and_prints_it() {
    let (github, home) = (StandIn::start().await, TempDir::new().unwrap());
    let stores = Stores::new(Backend::Sqlite).await;
    let app = [("WEIR_GITHUB_CLIENT_ID", CLIENT_ID), ("WEIR_GITHUB_CLIENT_SECRET", CLIENT_SECRET)];
    let weir = Process::spawn(Process::command(&stores).envs(app).env("WEIR_GITHUB_URL", &github.url));
    assert_ends(run(&home, &["token"]), false, "not signed in");

    assert_ends(sign_in(&home, &weir).await, true, "");
    let file = home.path().join(".config/weir/uplift.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let token = run(&home, &["token"]).1.trim_end().to_owned();
    assert_eq!(tier_of(&weir, &token).await, "read-uplift");
    assert_ends(run(&home, &["status"]), true, "as Test-User");
    assert_ends(run(&home, &["status", "--json"]), true, r#""client": "github:42""#);

    github.world().authorize_error = Some("access_denied");
    assert_ends(sign_in(&home, &weir).await, false, "declined");
    assert_ends(run(&home, &["token"]), true, &token);
    weir.delete("/v1/uplift/users/github:42/tokens").await.ok();
    assert_ends(run(&home, &["status"]), false, "revoked");

    let files = std::fs::read_dir(stores.folder.path()).unwrap();
    let stored = files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect::<Vec<u8>>();
    let kept = weir.log() + &String::from_utf8_lossy(&stored);
    assert!(kept.contains("Test-User") && ![&token, ACCESS_TOKEN, CLIENT_SECRET].iter().any(|it| kept.contains(it)));
}

#[tokio::test]
async fn the_command_line_says_when_sign_in_is_not_set_up() {
    let (home, stores) = (TempDir::new().unwrap(), Stores::new(Backend::Sqlite).await);
    let half = Process::command(&stores).env("WEIR_GITHUB_CLIENT_ID", CLIENT_ID).output().unwrap();
    assert_ends((half.status.success(), String::from_utf8(half.stderr).unwrap()), false, "set both");
    let weir = Process::serve(&stores);
    assert_ends(run(&home, &["github", "--url", &weir.url]), false, "not set up");
}
