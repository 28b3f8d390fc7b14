//! Chooses which of the worker's environment variables a command inherits.
//!
//! Every member of the project can instruct the command, so anything that is not listed is withheld.

use std::ffi::OsString;

use anyhow::ensure;

/// Path, home, locale, terminal, proxy and certificate variables, with their Windows counterparts.
const ALLOWED_NAMES: &str = "PATH HOME USER LOGNAME SHELL TMPDIR TZ LANG LANGUAGE TERM COLORTERM NO_COLOR \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE \
    GOOGLE_API_KEY GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION \
    SYSTEMROOT WINDIR COMSPEC PATHEXT TEMP TMP USERNAME USERPROFILE APPDATA LOCALAPPDATA";
/// The locale's variables, and the model vendors' own.
const ALLOWED_PREFIXES: &str = "LC_ ANTHROPIC_ CLAUDE_ OPENAI_ CODEX_ GEMINI_ GOOGLE_GENAI_ GOOGLE_GEMINI_";

/// A variable whose name contains one of these holds a secret.
const SECRET_NAME_PARTS: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH", "HEADER"];
/// A shorter value, such as `true`, would also match ordinary output.
const MIN_SECRET_BYTES: usize = 8;

/// Returns the secrets among `variables`, longest first: values with a secret's name, and passwords in URLs.
pub fn find_secrets(variables: &[(OsString, OsString)]) -> Vec<String> {
    let find_secret = |(name, value): &(OsString, OsString)| {
        let name = name.to_str()?.to_ascii_uppercase();
        let value = value.to_str()?;
        if SECRET_NAME_PARTS.iter().any(|part| name.contains(part)) {
            return Some(value.trim().to_string()).filter(|value| value.len() >= MIN_SECRET_BYTES);
        }
        url::Url::parse(value).ok()?.password().map(|password| format!(":{password}@"))
    };
    let mut secrets: Vec<_> = variables.iter().filter_map(find_secret).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
}

/// Returns the variables to pass on: the allowed ones and `extra_names`, each of which must be set.
pub fn select_variables(extra_names: &[String]) -> anyhow::Result<Vec<(OsString, OsString)>> {
    for name in extra_names {
        ensure!(!name.contains('='), "--env takes a variable's name, without a value");
        ensure!(std::env::var_os(name).is_some(), "--env {name}: that variable is not set");
    }
    let is_allowed = |name: &str| {
        let uppercase_name = name.to_ascii_uppercase();
        extra_names.iter().any(|extra| extra == name)
            || ALLOWED_NAMES.split_whitespace().any(|allowed| allowed == uppercase_name)
            || ALLOWED_PREFIXES.split_whitespace().any(|prefix| uppercase_name.starts_with(prefix))
    };
    Ok(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_allowed)).collect())
}
