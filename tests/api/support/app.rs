//! A server under test, with its own database and object storage.

use std::sync::Arc;

use futures::TryStreamExt;
use object_store::{ObjectStore, aws::AmazonS3Builder, local::LocalFileSystem, prefix::PrefixStore};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};
use taskwatch::{Config, testing::Board};
use tokio::{runtime::Runtime, sync::oneshot};

use super::*;

pub const BACKEND_KEY: &str = "the-backend-key";
pub const MAX_FILE_BYTES: usize = 8 * 1024 * 1024;

/// A server that listens on a loopback port, with temporary data.
pub struct TestApp {
    /// A client that authenticates with `BACKEND_KEY`.
    pub backend: Client,
    pub config: Config,
    /// The running server. It has its own runtime, so that stopping it drops every task at once, like a crash.
    server: Option<(Runtime, Board)>,
    pub directory: Arc<tempfile::TempDir>,
}

async fn connect(url: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(url).await.unwrap()
}

impl TestApp {
    pub async fn start() -> Self {
        let mut app = Self::create_unstarted().await;
        app.serve().await;
        app
    }

    /// Creates the configuration and an empty database. The caller may edit `config` before it calls `serve`.
    pub async fn create_unstarted() -> Self {
        let directory = Arc::new(tempfile::tempdir().unwrap());
        let mut config = Config::in_folder(directory.path(), "http://127.0.0.1".parse().unwrap());
        config.admin_key = Some(BACKEND_KEY.into());
        config.sandbox_program = env!("CARGO_BIN_EXE_taskwatch").into();
        config.max_file_bytes = MAX_FILE_BYTES as u64;
        if let Ok(server) = std::env::var("TASKWATCH_TEST_POSTGRES") {
            let name = format!("test_{}", fastrand::u64(..));
            sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
                .execute(&mut connect(&server).await)
                .await
                .unwrap();
            config.database_url = url::Url::parse(&server).unwrap().join(&name).unwrap().into();
        }
        if let Ok(bucket) = std::env::var("TASKWATCH_TEST_S3") {
            config.storage_url = format!("{bucket}/{}", fastrand::u64(..)).parse().unwrap();
        }
        Self { backend: Client::new(""), config, server: None, directory }
    }

    /// Creates another unstarted server on the same database and storage.
    pub fn create_replica(&self) -> Self {
        Self { backend: Client::new(""), config: self.config.clone(), server: None, directory: self.directory.clone() }
    }

    pub fn is_postgres(&self) -> bool {
        self.config.database_url.starts_with("postgres")
    }

    /// Opens the server's object storage directly.
    pub fn open_storage(&self) -> Box<dyn ObjectStore> {
        let url = &self.config.storage_url;
        match url.scheme() {
            "s3" => {
                let bucket = AmazonS3Builder::from_env().with_url(url.as_str()).with_allow_http(true);
                Box::new(PrefixStore::new(bucket.build().unwrap(), url.path()))
            }
            _ => Box::new(LocalFileSystem::new_with_prefix(url.to_file_path().unwrap()).unwrap()),
        }
    }

    /// Returns the sizes of the stored objects in ascending order, excluding the board's marker objects.
    pub async fn list_object_sizes(&self) -> Vec<u64> {
        let objects: Vec<_> = self.open_storage().list(None).try_collect().await.unwrap();
        let mut sizes: Vec<_> = objects
            .iter()
            .filter(|object| {
                object.location.as_ref() != "board-id" && !object.location.as_ref().starts_with("databases/")
            })
            .map(|object| object.size)
            .collect();
        sizes.sort();
        sizes
    }

    /// Executes `statement` directly on the database, bypassing the server and its caches.
    pub async fn execute_sql(&self, statement: &'static str) {
        sqlx::raw_sql(statement).execute(&mut self.connect_database().await).await.unwrap();
    }

    /// Returns every text value of every application table, concatenated.
    pub async fn dump_database_text(&self) -> String {
        let mut connection = self.connect_database().await;
        let tables = if self.is_postgres() {
            "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
        } else {
            "SELECT name FROM sqlite_schema WHERE type = 'table'"
        };
        let mut text = String::new();
        for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&mut connection).await.unwrap() {
            if !table.starts_with('_') {
                for row in sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")))
                    .fetch_all(&mut connection)
                    .await
                    .unwrap()
                {
                    text.extend((0..row.len()).filter_map(|cell| row.try_get::<String, _>(cell).ok()));
                }
            }
        }
        text
    }

    /// Runs `operation` on the server's runtime, because connections belong to the runtime that opened them.
    pub async fn run_on_board<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        operation: impl FnOnce(Board) -> F,
    ) -> T {
        let (runtime, board) = self.server.as_ref().unwrap();
        runtime.spawn(operation(board.clone())).await.unwrap()
    }

    /// Starts the server on a new port.
    pub async fn serve(&mut self) {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        self.config.public_url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        self.backend = Client::new(self.config.origin()).with_key(BACKEND_KEY);

        // Use more threads than cores, to expose races.
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(8).enable_all().build().unwrap();
        let config = self.config.clone();
        let (board_sender, board_receiver) = oneshot::channel();
        runtime.spawn(async move {
            let board = Board::open(config).await.unwrap();
            assert!(board_sender.send(board.clone()).is_ok());
            taskwatch::testing::serve(listener.try_into().unwrap(), board, std::time::Duration::from_mins(1)).await;
        });
        self.server = Some((runtime, board_receiver.await.unwrap()));
    }

    /// Drops the server without a graceful shutdown.
    pub async fn stop(&mut self) {
        let server = self.server.take();
        tokio::task::spawn_blocking(|| drop(server)).await.unwrap();
    }

    pub fn board(&self) -> &Board {
        &self.server.as_ref().unwrap().1
    }

    pub async fn connect_database(&self) -> AnyConnection {
        connect(&self.config.database_url).await
    }

    /// Returns a client without credentials.
    pub fn anonymous_client(&self) -> Client {
        Client::new(self.config.origin())
    }

    /// Creates a sign-in link for the administrator, as the first start and `taskwatch login-link` do.
    pub async fn create_admin_link(&self) -> String {
        self.run_on_board(async |board| {
            board.ensure_admin().await.unwrap();
            board.create_login_link(None, None).await.unwrap()
        })
        .await
    }

    pub async fn sign_in_as_admin(&self) -> Client {
        self.sign_in_with_link(&self.create_admin_link().await).await
    }

    /// Posts the token in the fragment of `link` to the redeem endpoint.
    pub async fn redeem_link(&self, link: &str) -> TestResponse {
        self.anonymous_client().post("/_taskwatch/redeem", json!({ "token": link.rsplit('#').next() })).await
    }

    /// Redeems `link` and returns a client with the session cookie.
    pub async fn sign_in_with_link(&self, link: &str) -> Client {
        self.anonymous_client().with_session(&self.redeem_link(link).await)
    }

    /// Creates an actor with the display name `name` and returns its id.
    pub async fn create_actor(&self, name: &str) -> String {
        let actor =
            json!({ "subject_type": "user", "external_key": fastrand::u64(..).to_string(), "display_name": name });
        get_id(&self.backend.post("/ai/actors", actor).await.expect_json())
    }

    /// Creates a sign-in ticket for `actor_id` and returns its URL.
    pub async fn create_ticket_link(&self, actor_id: &str) -> String {
        as_str(&self.backend.post("/session/tickets", json!({ "actor_id": actor_id })).await.expect_json()["url"])
            .into()
    }

    /// Returns a client with a session for `actor_id`, obtained with a ticket.
    pub async fn sign_in(&self, actor_id: &str) -> Client {
        self.sign_in_with_link(&self.create_ticket_link(actor_id).await).await
    }

    /// Creates an agent with `settings`. Returns its id and a client with its key.
    pub async fn create_agent(&self, settings: Value) -> (String, Client) {
        let agent = get_id(&self.backend.post("/ai/agents", settings).await.expect_json());
        let key = self.backend.post(&format!("/ai/agents/{agent}/keys"), json!({})).await.expect_json();
        (agent, self.anonymous_client().with_key(as_str(&key["key"])))
    }
}

impl Drop for TestApp {
    fn drop(&mut self) {
        if let Some((runtime, _)) = self.server.take() {
            runtime.shutdown_background();
        }
    }
}
