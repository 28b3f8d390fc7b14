//! Streams several files as one zip archive.

use std::io::{self, BufWriter, Write};

use axum::body::{Body, Bytes};
use futures::TryStreamExt;
use tokio::{runtime::Handle, sync::mpsc};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    model::Result,
    server::{Board, board::OpenFile},
};

const CHUNK_BYTES: usize = 64 * 1024;

/// Writes to the response body. Blocks while the channel is full, which applies backpressure from the client.
struct ChannelWriter(mpsc::Sender<io::Result<Bytes>>);

impl Write for ChannelWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes))).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns a body that a blocking task fills with a zip archive of `files`. Fails at the concurrency limit.
pub fn stream(board: Board, files: Vec<OpenFile>) -> Result<Body> {
    let permit = board.zip_downloads().try_acquire()?;
    let (sender, mut chunks) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let _permit = permit;
        let mut zip = ZipWriter::new_stream(BufWriter::with_capacity(CHUNK_BYTES, ChannelWriter(sender.clone())));
        if let Err(error) = files.iter().try_for_each(|file| add_file(&mut zip, &board, file)) {
            // Send the error first: dropping `zip` finishes the archive, which would then look complete.
            let _ = sender.blocking_send(Err(error));
            return;
        }
        // A write fails here only if the client has disconnected.
        if let Ok(mut writer) = zip.finish() {
            let _ = writer.flush();
        }
    });
    Ok(Body::from_stream(futures::stream::poll_fn(move |context| chunks.poll_recv(context))))
}

fn add_file(zip: &mut ZipWriter<impl Write + io::Seek>, board: &Board, file: &OpenFile) -> io::Result<()> {
    let now = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now());
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .compression_level(Some(1))
        .last_modified_time(now.try_into().unwrap_or_default())
        .large_file(file.size() > u64::from(u32::MAX / 2));
    zip.start_file(file.path.as_str().trim_start_matches('/'), options)?;
    let runtime = Handle::current();
    let mut chunks = runtime.block_on(board.stream_file(file, 0..file.size())).map_err(io::Error::other)?;
    while let Some(chunk) = runtime.block_on(chunks.try_next()).map_err(io::Error::other)? {
        zip.write_all(&chunk)?;
    }
    Ok(())
}
