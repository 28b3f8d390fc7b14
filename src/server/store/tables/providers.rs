//! Queries on model providers and external MCP servers. Their secrets must be sent, so they are encrypted, not hashed.

use crate::{
    model::{AgentId, McpServer, McpServerId, Provider, ProviderKind, Result},
    server::store::{
        Conn,
        cipher::{Cipher, Encrypted},
        record, sql,
    },
};

record! {
    pub struct ProviderRow in "providers" {
        name: String,
        kind: ProviderKind,
        base_url: String,
        api_key: Option<Encrypted>,
    }
}

record! {
    pub struct McpServerRow in "mcp_servers" {
        id: McpServerId,
        agent_id: AgentId,
        name: String,
        /// Encrypted because some services put a key in the URL.
        url: Encrypted,
        token: Option<Encrypted>,
    }
}

impl ProviderRow {
    /// Converts the row to its API type, without the key.
    pub fn into_response(self, cipher: &Cipher) -> Provider {
        let is_secret_lost = self.api_key.as_ref().is_some_and(|key| cipher.decrypt(key).is_none());
        let has_key = self.api_key.is_some() && !is_secret_lost;
        Provider { name: self.name, kind: self.kind, base_url: self.base_url, has_key, is_secret_lost }
    }
}

impl McpServerRow {
    /// Converts the row to its API type, without the token or the URL's query, which may hold a key.
    pub fn into_response(self, cipher: &Cipher) -> McpServer {
        let url = cipher.decrypt(&self.url);
        let is_secret_lost = url.is_none();
        let url = url.unwrap_or_default();
        let url = url.split_once('?').map_or(url.clone(), |(path, _)| format!("{path}?…"));
        McpServer { id: self.id, name: self.name, url, has_token: self.token.is_some(), is_secret_lost }
    }
}

pub async fn list_all(conn: &mut Conn) -> Result<Vec<ProviderRow>> {
    sql!(ProviderRow, "ORDER BY name").fetch_all(conn).await
}

pub async fn find(conn: &mut Conn, name: &str) -> Result<Option<ProviderRow>> {
    sql!(ProviderRow, "WHERE name = $1", name).fetch_optional(conn).await
}

pub async fn delete(conn: &mut Conn, name: &str) -> Result<bool> {
    Ok(sql!("DELETE FROM providers WHERE name = $1", name).execute(conn).await? == 1)
}

pub async fn list_mcp_servers(conn: &mut Conn, agent: AgentId) -> Result<Vec<McpServerRow>> {
    sql!(McpServerRow, "WHERE agent_id = $1 ORDER BY name", agent).fetch_all(conn).await
}

pub async fn delete_mcp_server(conn: &mut Conn, agent: AgentId, id: McpServerId) -> Result<bool> {
    Ok(sql!("DELETE FROM mcp_servers WHERE agent_id = $1 AND id = $2", agent, id).execute(conn).await? == 1)
}
