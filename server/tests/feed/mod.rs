//! The enforcement feed, read as any backend would.

mod changes;
mod spent;

use serde_json::Value;

use crate::support::Api;

/// A backend's place in the feed.
struct Reader {
    api: Api,
    cursor: String,
}

impl Reader {
    /// One that has read all that there is.
    async fn at_end(api: &Api) -> Self {
        let mut reader = Self { api: api.clone(), cursor: String::new() };
        while reader.page("").await["more"] == true {}
        reader
    }

    async fn page(&mut self, query: &str) -> Value {
        let page = self.api.get(&format!("/v1/enforcement?since={}&{query}", self.cursor)).await.ok();
        self.cursor = page["cursor"].as_str().unwrap().into();
        page
    }

    /// Long-polls until a page has this value at this JSON pointer.
    async fn until(&mut self, pointer: &str, value: Value) -> Value {
        let mut last = Value::Null;
        let found = tokio::time::timeout(std::time::Duration::from_secs(30), async {
            while last.pointer(pointer) != Some(&value) {
                last = self.page("wait=60").await;
            }
        });
        assert!(found.await.is_ok(), "{pointer} never became {value}; the last page was {last}");
        last
    }
}

fn ids(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect()
}
