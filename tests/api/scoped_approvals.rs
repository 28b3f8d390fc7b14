//! Tests of grants with a scope, and of rules that read a call's arguments.

use fastrand::Rng;

use crate::support::*;

const ALLOWED: &str = "allowed";
const REVIEWED: &str = "reviewed";
const DENIED: &str = "denied";

fn build_shell_call(command: &str) -> Value {
    json!({ "tool_name": "Bash", "arguments": { "command": command } })
}

fn build_command_rule(pattern: &str, action: &str) -> Value {
    json!({ "pattern": "^Bash$", "arguments": { "command": pattern }, "action": action })
}

async fn set_rules(project: &Project, rules: Value) {
    project.configure_agent(json!({ "tool_approval_rules": rules })).await.expect_json();
}

async fn request_calls(run: &Run, calls: &[Value]) -> Value {
    run.call_tool("request_approval", json!({ "description": "Ready.", "tools": calls })).await.expect_json()
}

/// Requests `call` on a new task, and allows it always with the options in `grant`.
async fn create_grant(project: &Project, call: Value, grant: Value) -> Task {
    let (task, run) = project.start_task().await;
    request_calls(&run, std::slice::from_ref(&call)).await;
    let decision = json!({ "tool_name": call["tool_name"], "mode": "allow_always", "grant": grant });
    task.decide_approval(json!([decision])).await.expect_json();
    task
}

/// Requests `calls` on a new task, and returns what the policy did with each.
async fn evaluate_calls(project: &Project, calls: &[Value]) -> Vec<&'static str> {
    let (task, run) = project.start_task().await;
    let mut outcomes = request_calls(&run, calls).await["approvals"].take();
    if outcomes.is_null() {
        task.decide_approval(json!([])).await.expect_json();
        outcomes = task.claim().await.claim["resume"]["approvals"].take();
    }
    let to_verdict = |outcome: &Value| match (as_str(&outcome["decided_by"]), as_str(&outcome["mode"])) {
        ("policy", "deny") => DENIED,
        ("policy" | "grant", _) => ALLOWED,
        _ => REVIEWED,
    };
    as_array(&outcomes).iter().map(to_verdict).collect()
}

async fn assert_verdicts(project: &Project, expected: &[(&str, &str)]) {
    for expected in expected.chunks(50) {
        let calls: Vec<_> = expected.iter().map(|(line, _)| build_shell_call(line)).collect();
        let verdicts = evaluate_calls(project, &calls).await;
        assert_eq!(verdicts.len(), expected.len());
        let mismatches: Vec<_> =
            expected.iter().zip(verdicts).filter(|((_, expected), actual)| expected != actual).collect();
        assert!(mismatches.is_empty(), "((line, expected), actual): {mismatches:#?}");
    }
}

#[tokio::test]
async fn a_default_grant_covers_only_its_command() {
    let project = Project::start().await;
    for line in ["cargo test --lib", "git diff", "npm run build", "rm -r '*'", "cd out && rm -r tmp", "ls > list"] {
        create_grant(&project, build_shell_call(line), Value::Null).await;
    }
    let expected = [
        ("cargo test", ALLOWED),
        ("cargo  test -p core 'a b' -- --nocapture 2>&1", ALLOWED),
        ("cargo test && git diff --stat; git diff \"a;b\"\nnpm run build -- --watch", ALLOWED),
        ("rm -r '*'", ALLOWED),
        ("cd out && rm -r tmp", ALLOWED),
        ("ls > list", ALLOWED),
        ("rm -rf /", REVIEWED),
        ("rm -r *", REVIEWED),
        ("rm -r '*' /", REVIEWED),
        ("rm -r tmp", REVIEWED),
        ("ls > ~/.profile", REVIEWED),
        ("cargo publish", REVIEWED),
        ("./cargo test", REVIEWED),
        ("npm run deploy", REVIEWED),
        ("git difftool -x rm", REVIEWED),
        ("git -c core.pager=rm diff", REVIEWED),
        ("git diff --output=a", REVIEWED),
        ("git diff --outp a", REVIEWED),
        ("git diff --{output=a,stat}", REVIEWED),
        ("git diff 2>&1 --output=a", REVIEWED),
        ("git diff *", REVIEWED),
        ("cargo test --config 'target.runner=\"rm\"'", REVIEWED),
        ("cargo test $(rm a)", REVIEWED),
        ("cargo test \"`rm a`\"", REVIEWED),
        ("cargo test $FLAGS", REVIEWED),
        ("cargo test <(rm a)", REVIEWED),
        ("cargo test > a", REVIEWED),
        ("cargo test >&a", REVIEWED),
        ("cargo test <<END\na\nEND", REVIEWED),
        ("RUSTC=rm cargo test", REVIEWED),
        ("PATH=.; cargo test", REVIEWED),
        ("cargo test\\\nx", REVIEWED),
        ("cargo test\n\\rm a", REVIEWED),
        ("cargo test\rx", REVIEWED),
        ("cargo test 'a", REVIEWED),
        ("", REVIEWED),
    ];
    assert_verdicts(&project, &expected).await;
}

#[tokio::test]
async fn joining_an_allowed_command_to_another_is_never_allowed() {
    let project = Project::start().await;
    create_grant(&project, build_shell_call("cargo test"), Value::Null).await;
    set_rules(&project, json!([build_command_rule("^echo( |$)", "allow")])).await;
    let allowed = ["cargo test", "cargo test 2>&1", "echo 'a;b'", "echo \"a\\\"\"", "echo a'\"'", "echo '\\'"];
    let others = ["rm a", "\\rm a", "'rm' a", "\"r\"m a", "/bin/rm", "X=1 rm", "! rm", "2>&1 rm", "-x", "cargo"];
    let joins = [";", "&&", "||", "|", "|&", "&", "\n", "\n\n", "\r\n", " #\n", " \\\n\n"];
    let wrappers = [("", ""), ("", ""), ("(", ")"), ("{ ", "; }"), ("echo $(", ")"), ("echo \"`", "`\"")];
    let mut rng = Rng::with_seed(1);
    let mut generate_line = || {
        let (open, close) = rng.choice(wrappers).unwrap();
        let mut commands: Vec<String> = (0..rng.usize(1..4)).map(|_| rng.choice(allowed).unwrap().into()).collect();
        commands.insert(rng.usize(..=commands.len()), [open, rng.choice(others).unwrap(), close].concat());
        let join_commands = |line: String, command: String| {
            let space = rng.choice(["", " ", "\t"]).unwrap();
            [line.as_str(), space, rng.choice(joins).unwrap(), space, &command].concat()
        };
        commands.into_iter().reduce(join_commands).unwrap()
    };
    let lines: Vec<_> = (0..500).map(|_| generate_line()).collect();
    let expected = lines.iter().map(|line| (line.as_str(), REVIEWED)).chain(allowed.map(|line| (line, ALLOWED)));
    assert_verdicts(&project, &expected.collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn rules_apply_to_each_command_of_a_line() {
    let project = Project::start().await;
    create_grant(&project, build_shell_call("make"), json!({ "match": "tool" })).await;
    set_rules(&project, json!([build_command_rule("^rm ", "deny"), build_command_rule("^(ls|cd) ", "allow")])).await;
    let padded_line = format!("ls {}; rm a", "a".repeat(20_000));
    let nested_line = "$(".repeat(8_000);
    let expected = [
        ("cd out && ls -l", ALLOWED),
        ("ls 'x; rm a'", ALLOWED),
        ("rmdir a", ALLOWED),
        ("rm a", DENIED),
        ("cd out && rm a", DENIED),
        ("ls a | \"r\"m  a", DENIED),
        ("X=1 /bin/rm a", DENIED),
        ("sudo -u root rm a", DENIED),
        ("sh -c 'rm a'", DENIED),
        ("ls \"$(rm a)\"", DENIED),
        ("for a in b; do rm $a; done", DENIED),
        ("ls a > b", REVIEWED),
        ("$(echo rm) a", REVIEWED),
        ("/bin/r? a", REVIEWED),
        ("bash -lc 'cd a; rm b'", REVIEWED),
        (&padded_line, REVIEWED),
        (&nested_line, REVIEWED),
    ];
    assert_verdicts(&project, &expected).await;
}

#[tokio::test]
async fn a_rule_that_ignores_the_command_allows_any_line() {
    let project = Project::start().await;
    project.set_approval_rules(&[("^Bash$", "allow")]).await;
    assert_verdicts(&project, &[("ls $(pwd) > a", ALLOWED)]).await;
}

#[tokio::test]
async fn a_command_grant_depends_on_arguments_that_are_not_descriptive() {
    let project = Project::start().await;
    let build_call = |host, description| json!({ "tool_name": "ssh", "arguments": { "command": "ls", "host": host, "description": description } });
    create_grant(&project, build_call("staging", "First"), Value::Null).await;
    let calls = [build_call("staging", "Second"), build_call("production", "First")];
    assert_eq!(evaluate_calls(&project, &calls).await, [ALLOWED, REVIEWED]);
}

#[tokio::test]
async fn an_exact_grant_ignores_only_the_order_of_arguments() {
    let project = Project::start().await;
    let build_call = |arguments| json!({ "tool_name": "pay", "arguments": arguments });
    create_grant(&project, build_call(json!({ "to": ["a"], "sum": 1 })), json!({ "match": "exact" })).await;
    let calls = [json!({ "sum": 1, "to": ["a"] }), json!({ "to": ["a"], "sum": 2 }), json!({ "to": ["b"], "sum": 1 })];
    assert_eq!(evaluate_calls(&project, &calls.map(build_call)).await, [ALLOWED, REVIEWED, REVIEWED]);
}

#[tokio::test]
async fn a_task_grant_does_not_cover_another_task() {
    let project = Project::start().await;
    let task = create_grant(&project, build_shell_call("cargo test"), json!({ "duration": "task" })).await;
    assert_verdicts(&project, &[("cargo test", REVIEWED)]).await;
    assert_eq!(project.get("grants").await["data"][0]["last_used_at"], Value::Null);

    let result = request_calls(&task.claim().await, &[build_shell_call("cargo test a")]).await;
    assert_eq!(result["approvals"][0]["decided_by"], "grant");
    let grant = project.get("grants").await["data"][0].take();
    assert_eq!([&grant["match"], &grant["scope"], &grant["duration"]], ["command", "cargo test …", "task"]);
    assert!(grant["last_used_at"].is_string(), "{grant}");
    let label = &task.list("history").await[0]["details"][0]["label"];
    assert_eq!(label, "Bash: allowed by the grant of Backend (cargo test …)");
}

#[tokio::test]
async fn edited_arguments_decide_the_grant() {
    let project = Project::start().await;
    set_rules(&project, json!([build_command_rule("^rm ", "deny")])).await;
    for (edited_command, expected_scopes) in [("rm a", json!([])), ("git log -1", json!(["git log …"]))] {
        let (task, run) = project.start_task().await;
        request_calls(&run, &[build_shell_call("cargo test")]).await;
        let decision =
            json!({ "tool_name": "Bash", "mode": "allow_always", "arguments": { "command": edited_command } });
        task.decide_approval(json!([decision])).await.expect_json();
        assert_eq!(pluck(&project.get("grants").await["data"], "scope"), expected_scopes);
    }
}

#[tokio::test]
async fn invalid_grant_options_are_rejected() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.call_tool("request_approval", build_approval_request(&["send"])).await.expect_json();
    for (mode, expected_message) in [("allow_always", "a `command` argument"), ("allow_once", "needs the mode")] {
        let decision = json!({ "tool_name": "send", "mode": mode, "grant": { "match": "command" } });
        task.decide_approval(json!([decision])).await.assert_invalid(expected_message);
    }
}

#[tokio::test]
async fn an_invalid_argument_pattern_is_rejected() {
    let project = Project::start().await;
    let settings = json!({ "tool_approval_rules": [build_command_rule("(", "deny")] });
    project.configure_agent(settings).await.assert_invalid("`(` is not a valid regular expression");
}

#[tokio::test]
async fn a_path_rule_applies_to_every_way_of_reaching_the_file() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.write_file("private/a.csv", "n\n1\n").await.expect_json();
    run.write_file("b.csv", "n\n1\n").await.expect_json();
    set_rules(&project, json!([{ "pattern": "_file$", "arguments": { "path": "^private/" }, "action": "deny" }])).await;
    let query = async |path| run.call_tool("query_tables", json!({ "tables": { "t": path }, "sql": "SELECT 1" })).await;
    query("b.csv").await.expect_json();
    query("private/a.csv").await.assert_error(403, "tool_denied", "restricts `read_file`");
    let download = async |path| run.agent.get(&run.build_path(&format!("files?path={path}"))).await.status;
    assert_eq!([download("b.csv").await, download("private/a.csv").await], [200, 403]);
    for path in ["private/a.csv", "/task/private/a.csv", "./private//a.csv"] {
        run.write_file(path, "").await.assert_error(403, "tool_denied", "denies `write_file`");
    }
    let label = &task.list("history").await[0]["details"][0]["label"];
    assert_eq!(label, "write_file: denied by rule 1 (_file$, path = ^private/)");
}
