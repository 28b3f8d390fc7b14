//! Rules for which files are synced between the working directory and the server.

/// The names of caches and installed packages, which a `.gitignore` may not list yet.
const GENERATED_NAMES: &str = "node_modules __pycache__ .venv .cache .pytest_cache .mypy_cache .ruff_cache .DS_Store";
/// The names of files that hold secrets or configure a command.
///
/// Others can write to the workspace, so these are not downloaded either.
const PRIVATE_NAMES: &str = ".git .hg .jj .svn .env .envrc .netrc .npmrc .pypirc .ssh .aws .mcp.json \
    .agents .aider.conf.yml .claude .claude.json .codex .cursor .gemini .opencode .qwen";
/// The `.env.*` files that are meant to be shared.
const ENV_TEMPLATES: [&str; 3] = [".env.example", ".env.sample", ".env.template"];

/// The prompt text about the files that [`is_excluded`] and the scan omit.
pub const DESCRIPTION: &str = "What you save or delete in it reaches the board by itself. These stay behind, and are lost \
    unless a handoff names them as artifacts: whatever a .gitignore lists, symbolic links, installed packages and caches \
    (node_modules, .venv), .git, credential files (.env, .npmrc) and coding agents' settings (.claude, .codex, .gemini, .mcp.json).";

/// Returns `true` for the name of a file or directory that is uploaded only when a call names it.
pub fn is_excluded(name: &str) -> bool {
    GENERATED_NAMES.split_whitespace().any(|generated| generated == name) || is_private(name)
}

/// Returns `true` for the name of a file or directory that is never downloaded.
///
/// Case is ignored, as it is by the file systems of macOS and Windows.
pub fn is_private(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    PRIVATE_NAMES.split_whitespace().any(|private| private == name)
        || name.starts_with(".env.") && !ENV_TEMPLATES.contains(&&*name)
}
