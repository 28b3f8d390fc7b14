//! Model providers and external MCP servers, which only administrators manage.

use url::Url;

use crate::{
    model::{
        AgentId, Done, Error, ErrorCode, McpServer, McpServerId, NewMcpServer, NewProvider, Provider, ProviderKind,
        Result, Validator, limits, text,
    },
    server::{
        board::{Board, Caller, begin},
        store::{
            ChangeEvent, Conn, Record, agents,
            cipher::Cipher,
            new_id,
            providers::{self, McpServerRow, ProviderRow},
        },
    },
};

const MAX_SLUG_CHARS: usize = 24;

/// What a command does if its name is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum IfExists {
    Replace,
    Fail,
}

fn name_taken_error(name: &str) -> Error {
    Error::invalid("name", format!("`{name}` is taken; choose another, or remove that one first"))
}

/// Lowercases and hyphenates `name`, and checks that it can be the prefix of a model name or tool name.
fn validate_slug(validator: &mut Validator, name: &str) -> String {
    let name = validator.validate_line("name", name, MAX_SLUG_CHARS).to_ascii_lowercase().replace(' ', "-");
    let is_valid = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) && !name.contains("__");
    validator.require(is_valid, "name", "may hold only the letters a to z, digits, `-` and single `_`");
    name
}

/// Parses `url`, and adds an error for `field` unless it is an HTTP or HTTPS URL without credentials.
pub fn validate_http_url(validator: &mut Validator, field: &str, url: &str) -> Option<Url> {
    validator.validate_max(field, url.len(), limits::MAX_URL_BYTES, "bytes");
    let url = Url::parse(text::trim(url)).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    validator.require(url.is_some(), field, "must be a URL that starts with http:// or https://");
    let has_credentials = url.as_ref().is_some_and(|url| !url.username().is_empty() || url.password().is_some());
    validator.require(!has_credentials, field, "must not hold a user name or password");
    url
}

/// Validates an API key or token, and strips a `Bearer ` prefix. Returns `None` if it is blank.
fn validate_secret(validator: &mut Validator, field: &str, secret: Option<&str>) -> Option<String> {
    let secret = text::trim(secret?);
    let secret = secret.strip_prefix("Bearer ").unwrap_or(secret);
    validator.require(secret.bytes().all(|byte| byte.is_ascii_graphic()), field, "must be ASCII without spaces");
    validator.validate_max(field, secret.len(), limits::MAX_TEXT_BYTES, "bytes");
    (!secret.is_empty()).then(|| secret.into())
}

/// Builds the row for `new`, with defaults for its kind, a normalized base URL and an encrypted key.
fn validate_provider(new: &NewProvider, cipher: &Cipher) -> Result<ProviderRow> {
    let mut validator = Validator::default();
    let non_blank = |text: &Option<String>| text.clone().filter(|text| !text::trim(text).is_empty());
    let (default_name, default_url) = match new.kind {
        ProviderKind::Anthropic => ("anthropic", "https://api.anthropic.com/v1"),
        ProviderKind::OpenAi => ("openai", "https://api.openai.com/v1"),
        ProviderKind::Gemini => ("gemini", "https://generativelanguage.googleapis.com/v1beta"),
        ProviderKind::OpenAiCompatible => ("local", ""),
    };
    let name = validate_slug(&mut validator, &non_blank(&new.name).unwrap_or(default_name.into()));
    let url = validate_http_url(&mut validator, "base_url", &non_blank(&new.base_url).unwrap_or(default_url.into()));
    let base_url = url.map(|mut url| {
        validator.require(url.query().is_none(), "base_url", "must not have a query");
        // People paste a bare origin, or the whole endpoint.
        let path = url.path().trim_end_matches('/');
        let default_path = if new.kind == ProviderKind::Gemini { "/v1beta" } else { "/v1" };
        let path = ["/chat/completions", "/responses", "/messages"]
            .iter()
            .find_map(|suffix| path.strip_suffix(suffix))
            .unwrap_or(if path.is_empty() { default_path } else { path });
        url.set_path(&format!("{path}/"));
        url.into()
    });
    let api_key = validate_secret(&mut validator, "api_key", new.api_key.as_deref());
    let api_key = api_key.map(|key| cipher.encrypt(&key)).transpose()?;
    validator.into_result(ProviderRow { name, kind: new.kind, base_url: base_url.unwrap_or_default(), api_key })
}

/// Normalizes `model`, which must be `provider/model` with a known provider. Returns `None` if it is blank.
pub async fn validate_model(conn: &mut Conn, model: &str) -> Result<Option<String>> {
    if text::trim(model).is_empty() {
        return Ok(None);
    }
    let mut validator = Validator::default();
    let model = validator.validate_line("model", model, limits::MAX_NAME_CHARS);
    let (provider, name) = model.split_once('/').unwrap_or_default();
    let provider = provider.trim().to_ascii_lowercase();
    let name = name.trim();
    let provider_names: Vec<_> = providers::list_all(conn).await?.into_iter().map(|provider| provider.name).collect();
    if provider_names.is_empty() {
        validator.add_error("model", "needs a provider, which an administrator adds under Agents and keys");
    } else if !provider_names.contains(&provider) || name.is_empty() {
        validator.add_error(
            "model",
            format!("must be `provider/model`, where the provider is one of: {}", provider_names.join(", ")),
        );
    }
    validator.into_result(Some(format!("{provider}/{name}")))
}

impl Board {
    /// Creates or replaces a provider. If `new` has no API key, the stored one is kept only for the same base URL.
    pub async fn set_provider(&self, caller: &Caller, new: NewProvider, if_exists: IfExists) -> Result<Provider> {
        caller.require_admin()?;
        let mut provider = validate_provider(&new, self.cipher())?;
        let mut command = begin!(self, caller, "set_provider", new);
        if let Some(existing) = providers::find(command.conn(), &provider.name).await? {
            if if_exists == IfExists::Fail {
                return Err(name_taken_error(&existing.name));
            } else if existing.base_url == provider.base_url {
                provider.api_key = provider.api_key.or(existing.api_key);
            } else if existing.api_key.is_some() && new.api_key.is_none() {
                let reason = "must be entered again, because a stored key is never sent to a new URL";
                return Err(Error::invalid("api_key", reason));
            }
        }
        if provider.api_key.is_none() && provider.kind != ProviderKind::OpenAiCompatible {
            return Err(Error::invalid("api_key", "is required"));
        }
        providers::delete(command.conn(), &provider.name).await?;
        provider.insert(command.conn()).await?;
        command.tx.publish_on_commit(ChangeEvent::AccessChanged);
        command.commit(provider.into_response(self.cipher())).await
    }

    pub async fn list_providers(&self, caller: &Caller) -> Result<Vec<Provider>> {
        caller.require_manager()?;
        let providers = providers::list_all(&mut *self.database().read().await?).await?;
        Ok(providers.into_iter().map(|provider| provider.into_response(self.cipher())).collect())
    }

    /// Deletes the provider `name`. Fails with `Conflict` while an agent uses it.
    pub async fn delete_provider(&self, caller: &Caller, name: &str) -> Result<Done> {
        caller.require_admin()?;
        let mut command = begin!(self, caller, "delete_provider", name);
        let mut dependent_agents = agents::list_all(command.conn()).await?;
        dependent_agents.retain(|agent| {
            agent.model.as_deref().and_then(|model| model.split_once('/')).is_some_and(|(provider, _)| provider == name)
        });
        if !dependent_agents.is_empty() {
            let names: Vec<_> = dependent_agents.iter().take(10).map(|agent| agent.name.as_str()).collect();
            let message = format!("These agents use {name}: {}. Give them another model first.", names.join(", "));
            return Err(ErrorCode::Conflict.with_message(message));
        }
        if !providers::delete(command.conn(), name).await? {
            return Err(Error::not_found("provider"));
        }
        command.commit(Done {}).await
    }

    /// Adds an MCP server to the agent, or replaces the one of the same name.
    pub async fn set_mcp_server(
        &self,
        caller: &Caller,
        agent_id: AgentId,
        new: NewMcpServer,
        if_exists: IfExists,
    ) -> Result<McpServer> {
        caller.require_admin()?;
        let mut command = begin!(self, caller, "set_mcp_server", agent_id, new);
        agents::lock(command.conn(), agent_id).await?;
        let mut validator = Validator::default();
        let name = validate_slug(&mut validator, &new.name);
        let url: String = validate_http_url(&mut validator, "url", &new.url).map(Into::into).unwrap_or_default();
        let token = validate_secret(&mut validator, "token", new.token.as_deref());
        let attached = providers::list_mcp_servers(command.conn(), agent_id).await?;
        let existing = attached.iter().find(|existing| existing.name == name);
        if existing.is_some() && if_exists == IfExists::Fail {
            return Err(name_taken_error(&name));
        }
        validator.validate_max(
            "The agent",
            attached.len() + usize::from(existing.is_none()),
            limits::MAX_MCP_SERVERS,
            "MCP servers",
        );
        validator.finish()?;

        let token = token.map(|token| self.cipher().encrypt(&token)).transpose()?;
        let mut server = McpServerRow { id: new_id(), agent_id, name, url: self.cipher().encrypt(&url)?, token };
        match existing {
            // Grants and open approvals refer to the id, so it is kept only for the same URL.
            Some(existing) if self.cipher().decrypt(&existing.url) == Some(url) => {
                server.id = existing.id;
                server.update(command.conn()).await?;
            }
            _ => {
                if let Some(existing) = existing {
                    providers::delete_mcp_server(command.conn(), agent_id, existing.id).await?;
                }
                server.insert(command.conn()).await?;
            }
        }
        command.commit(server.into_response(self.cipher())).await
    }

    pub async fn list_mcp_servers(&self, caller: &Caller, agent: AgentId) -> Result<Vec<McpServer>> {
        caller.require_admin()?;
        let mut conn = self.database().read().await?;
        agents::get(&mut conn, agent).await?;
        Ok(providers::list_mcp_servers(&mut conn, agent)
            .await?
            .into_iter()
            .map(|server| server.into_response(self.cipher()))
            .collect())
    }

    pub async fn delete_mcp_server(&self, caller: &Caller, agent: AgentId, id: McpServerId) -> Result<Done> {
        caller.require_admin()?;
        let mut command = begin!(self, caller, "delete_mcp_server", agent, id);
        if !providers::delete_mcp_server(command.conn(), agent, id).await? {
            return Err(Error::not_found("MCP server"));
        }
        command.commit(Done {}).await
    }
}
