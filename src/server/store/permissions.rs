//! Creates files and directories that only their owner can read.

use std::{fs, io, path::Path};

use anyhow::Context;

/// Creates `path` and its parents with mode 0700. An existing directory is left unchanged.
pub fn create_directory(path: &Path) -> anyhow::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).with_context(|| format!("cannot create the directory {}", path.display()))
}

/// Creates an empty file at `path` with mode 0600. Fails if it exists.
pub fn create_file(path: &Path) -> io::Result<()> {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)?;
    Ok(())
}
