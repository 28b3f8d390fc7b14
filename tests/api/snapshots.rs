//! Snapshots of the public interfaces. `UPDATE_EXPECT=1 cargo test --test api snapshots` rewrites the files.

use std::process::Command;

use expect_test::expect_file;

use crate::support::*;

#[tokio::test]
async fn the_openapi_document_matches_its_snapshot() {
    let document = TestApp::start().await.backend.get("/openapi.json").await.expect_json();
    expect_file!["../snapshots/openapi.json"].assert_eq(&format!("{document:#}\n"));
}

#[tokio::test]
async fn the_agent_tool_list_matches_its_snapshot() {
    let tools = Project::start().await.agent.get("/agent/tools").await.expect_json();
    expect_file!["../snapshots/agent-tools.json"].assert_eq(&format!("{tools:#}\n"));
}

/// Returns the output of `taskwatch` with `arguments`. The environment is cleared, because help shows its values.
fn run_taskwatch(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_taskwatch")).args(arguments).env_clear().output().unwrap();
    assert!(output.status.success(), "taskwatch {arguments:?}: {output:?}");
    format!("$ taskwatch {}\n{}", arguments.join(" "), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn the_help_of_every_subcommand_matches_its_snapshot() {
    let overview = run_taskwatch(&["--help"]);
    let command_lines = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let subcommands = command_lines.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    let pages: Vec<_> = subcommands.map(|name| run_taskwatch(&[name, "--help"])).collect();
    expect_file!["../snapshots/help.txt"].assert_eq(&format!("{overview}\n{}", pages.join("\n")));
}
