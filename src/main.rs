//! The entry point of the `taskwatch` binary.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Turns off SQLite's memory statistics, for which every allocation takes one lock that all connections share.
#[expect(unsafe_code, reason = "sqlx has no wrapper for sqlite3_config")]
fn disable_sqlite_memory_statistics() {
    use libsqlite3_sys::{SQLITE_CONFIG_MEMSTATUS, SQLITE_OK, sqlite3_config};
    // SAFETY: this option takes one `int`, and no other thread uses SQLite yet.
    let status = unsafe { sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0 as std::ffi::c_int) };
    assert_eq!(status, SQLITE_OK, "sqlite3_config must run before SQLite is initialized");
}

fn main() -> ExitCode {
    // Return freed memory to the OS immediately. By default, an idle process retains it until the next load spike.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    disable_sqlite_memory_statistics();
    match taskwatch::cli::run() {
        Ok(exit_code) => exit_code,
        Err(error) => {
            // Skip a cause that the message already contains, as many libraries' messages do.
            let append_cause = |message: String, cause: String| {
                if message.contains(&cause) { message } else { format!("{message}: {cause}") }
            };
            eprintln!("{}", error.chain().map(ToString::to_string).fold("taskwatch".into(), append_cause));
            ExitCode::FAILURE
        }
    }
}
