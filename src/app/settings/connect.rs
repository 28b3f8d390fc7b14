//! Copyable shell commands that connect an agent to the server.

use js_sys::{Function, Reflect};
use leptos::{html::Input, prelude::*};

use super::render_collapsible;

/// The commands that connect one coding agent.
struct AgentPreset {
    name: &'static str,
    /// The command that `taskwatch worker` runs for each claim.
    worker_command: &'static str,
    /// The command that adds the MCP server to the user's interactive sessions.
    interactive_setup: &'static str,
}

const AGENT_PRESETS: [AgentPreset; 3] = [
    AgentPreset {
        name: "Claude Code",
        worker_command: concat!(
            r#"claude -p --mcp-config {mcp_config} --allowedTools mcp__taskwatch --permission-mode acceptEdits "#,
            r#"--permission-prompt-tool mcp__taskwatch__permission_prompt --setting-sources "" --strict-mcp-config "#,
            r#"--tools Bash,Read,Edit,Write,WebFetch,WebSearch --settings "#,
            r#"'{"permissions":{"ask":["Bash"]},"env":{"CLAUDE_CODE_DISABLE_ATTACHMENTS":"1"}}'"#,
        ),
        interactive_setup: "claude mcp add --transport http taskwatch <url>/mcp --header 'Authorization: Bearer <key>'",
    },
    AgentPreset {
        name: "Codex",
        worker_command: concat!(
            r#"sh -c 'mkdir -p .cache/tmp && exec codex exec --skip-git-repo-check --sandbox workspace-write "#,
            r#"--ignore-user-config --ignore-rules -c mcp_servers.taskwatch.url={mcp_url} -c "#,
            r#"mcp_servers.taskwatch.bearer_token_env_var=TASKWATCH_RUN_TOKEN -c "#,
            r#"mcp_servers.taskwatch.default_tools_approval_mode=approve -c "#,
            r#"sandbox_workspace_write.exclude_slash_tmp=true -c "#,
            r#"sandbox_workspace_write.exclude_tmpdir_env_var=true -c shell_environment_policy.inherit=core -c "#,
            r#"shell_environment_policy.set.TMPDIR="$PWD/.cache/tmp" -'"#,
        ),
        interactive_setup: "export TASKWATCH_AGENT_KEY=<key>; codex mcp add taskwatch --url <url>/mcp --bearer-token-env-var TASKWATCH_AGENT_KEY",
    },
    AgentPreset {
        name: "Gemini CLI",
        worker_command: concat!(
            r#"sh -c 'rm -rf .gemini && mkdir -p .gemini/commands && echo "prompt = \"Do this task.\"" > "#,
            r#".gemini/commands/taskwatch.toml && echo "{\"hooksConfig\": {\"enabled\": false}, \"advanced\": "#,
            r#"{\"ignoreLocalEnv\": true}, \"tools\": {\"exclude\": [\"run_shell_command\", \"web_fetch\", "#,
            r#"\"enter_plan_mode\"]}, $(cut -c2- "$TASKWATCH_MCP_CONFIG")" > .gemini/settings.json && { echo "#,
            r#"/taskwatch; cat; } | GEMINI_CLI_TRUST_WORKSPACE=true gemini --approval-mode auto_edit -e none "#,
            r#"--allowed-mcp-server-names taskwatch'"#,
        ),
        interactive_setup: "gemini mcp add --scope user --transport http --header 'Authorization: Bearer <key>' taskwatch <url>/mcp",
    },
];

/// Renders the connection commands for each agent, with `origin` and `key` substituted.
pub fn render_connection_commands(origin: &str, key: &str) -> AnyView {
    let substitute = |command: &str| command.replace("<url>", origin).replace("<key>", key);
    let render_preset = |AgentPreset { name, worker_command, interactive_setup }| {
        let worker = substitute("TASKWATCH_AGENT_KEY=<key> taskwatch worker --url <url> -- ") + worker_command;
        render_collapsible(
            name,
            false,
            [
                render_copyable("Work unattended", worker),
                render_copyable("Or add the board to your own sessions", substitute(interactive_setup)),
            ],
        )
    };
    let connection_check = render_copyable(
        "Command that checks the connection",
        substitute("curl <url>/agent/tools -H 'Authorization: Bearer <key>'"),
    );
    view! {
        <div class="app-recipes">
            {AGENT_PRESETS.map(render_preset)} {render_collapsible("Your own program", false, connection_check)}
        </div>
    }
    .into_any()
}

/// Renders `text` with a copy button. It uses `execCommand`, because insecure origins have no Clipboard API.
pub fn render_copyable(label: &'static str, text: String) -> AnyView {
    let input = NodeRef::<Input>::new();
    let is_copied = RwSignal::new(false);
    let copy = move |_| {
        if let Some(input) = input.get_untracked() {
            input.select();
        }
        let command = Reflect::get(&document(), &"execCommand".into()).map(Function::from);
        is_copied.set(
            command
                .and_then(|command| command.call1(&document(), &"copy".into()))
                .is_ok_and(|result| result.is_truthy()),
        );
    };
    view! {
        <div class="app-copyable">
            <label class="tw-field">{label} <input type="text" readonly value=text node_ref=input /></label>
            <button type="button" class="tw-button" aria-description=label on:click=copy>
                {move || if is_copied.get() { "Copied" } else { "Copy" }}
            </button>
        </div>
    }
    .into_any()
}
