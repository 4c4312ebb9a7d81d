//! What the manual quotes from elsewhere.

use std::path::Path;
use std::process::Command;

use crate::support::manual::{block, blocks, page};

#[test]
fn each_excerpt_is_from_an_example_that_is_run() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples");
    let files = ["proxies", "fastapi", "mcp/src"].map(|it| folder.join(it).read_dir().unwrap());
    let examples: String =
        files.into_iter().flatten().filter_map(|it| std::fs::read_to_string(it.ok()?.path()).ok()).collect();
    for (language, code) in ["docs/http.md", "docs/proxies.md", "docs/mcp.md"].into_iter().flat_map(blocks) {
        assert!(matches!(&*language, "sh" | "json" | "toml") || examples.contains(&code), "{code}");
    }
}

/// The packages' own tests run those.
#[test]
fn the_readmes_code_is_the_first_example_of_each_package() {
    let squeeze = |code: &str| code.replace("\n\n", "\n");
    for (words, path) in [("WeirMiddleware", "docs/python.md"), ("meterExpress", "docs/typescript.md")] {
        assert_eq!(squeeze(&block("README.md", words)), squeeze(&blocks(path)[0].1));
    }
}

#[test]
fn each_test_that_a_table_names_exists() {
    let listed = Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap();
    let tests = String::from_utf8(listed.stdout).unwrap();
    for path in ["docs/promises.md", "docs/fleet.md"] {
        let text = page(path);
        let has_tests = |table: &&str| table.lines().next().is_some_and(|head| head.ends_with("| Test |"));
        let rows: Vec<&str> = text.split("\n\n").filter(has_tests).flat_map(|table| table.lines().skip(2)).collect();
        assert!(!rows.is_empty(), "{path} has no table of tests");
        for row in rows {
            let last_cell = row.rsplit('|').nth(1).unwrap();
            let names: Vec<&str> = last_cell.split('`').skip(1).step_by(2).collect();
            assert!(!names.is_empty(), "no test is named in {row}");
            for name in names {
                assert!(tests.contains(name), "{path} names {name}, which no test is called");
            }
        }
    }
}
