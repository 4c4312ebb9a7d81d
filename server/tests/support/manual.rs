//! The manual's examples, read from its pages and run as a reader would run them.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::Weir;

/// `path` is from the top of the repository.
pub fn page(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

/// Each fenced block's language and text.
pub fn blocks(path: &str) -> Vec<(String, String)> {
    let text = page(path);
    let fenced = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.map(|(language, code)| (language.into(), code.into())).collect()
}

/// The page's one block that has these words.
#[track_caller]
pub fn block(path: &str, words: &str) -> String {
    let mut found: Vec<String> = blocks(path).into_iter().map(|(_, code)| code).collect();
    found.retain(|code| code.contains(words));
    assert_eq!(found.len(), 1, "the blocks of {path} with {words:?}");
    found.remove(0)
}

#[track_caller]
pub fn json_in(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|why| panic!("{why}: {text}"))
}

/// Asserts that `shown` is `answer`, but for fields that are left out and text that is cut to `…`.
#[track_caller]
pub fn assert_abridges(shown: &str, answer: &Value) {
    assert!(abridges(&json_in(shown), answer), "the manual shows {shown}but the answer is {answer:#}");
}

fn abridges(shown: &Value, answer: &Value) -> bool {
    match (shown, answer) {
        (Value::Object(shown), _) => {
            shown.iter().all(|(name, it)| answer.get(name).is_some_and(|own| abridges(it, own)))
        }
        (Value::Array(shown), Value::Array(items)) => {
            shown.len() == items.len() && shown.iter().zip(items).all(|(it, own)| abridges(it, own))
        }
        (Value::String(shown), Value::String(text)) => reads_as(shown, text),
        _ => shown == answer,
    }
}

/// Whether `shown` is `text`, where each `…` stands for anything.
pub fn reads_as(shown: &str, text: &str) -> bool {
    let Some((start, shown_rest)) = shown.split_once('…') else { return shown == text };
    let Some(rest) = text.strip_prefix(start) else { return false };
    (0..=rest.len()).filter_map(|cut| rest.get(cut..)).any(|end| reads_as(shown_rest, end))
}

impl Weir {
    /// Writes a file where [`Self::shell`] runs.
    pub fn write_file(&self, name: &str, text: &str) {
        std::fs::write(self.stores.folder.path().join(name), text).unwrap();
    }

    /// What a script prints, with `weir` on its path and aimed at this server. Each of its commands must succeed.
    pub async fn shell(&self, script: &str) -> String {
        let programs = Path::new(env!("CARGO_BIN_EXE_weir")).parent().unwrap();
        let script = script.replace("127.0.0.1:3000", self.url.trim_start_matches("http://"));
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", &script]).current_dir(self.stores.folder.path()).env_clear();
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        shell.env("WEIR_URL", &self.url).env("WEIR_TOKEN", &self.token);
        // Off this thread, which serves the script's requests.
        let output = tokio::task::spawn_blocking(move || shell.output().unwrap()).await.unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{script}\n{printed}{}", String::from_utf8_lossy(&output.stderr));
        printed
    }

    /// The same for a script that prints JSON.
    pub async fn answer_to(&self, script: &str) -> Value {
        json_in(&self.shell(script).await)
    }
}
