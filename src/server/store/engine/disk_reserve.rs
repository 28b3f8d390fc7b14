//! Preallocated files beside a SQLite database, which are deleted to free space when its disk is full.
//!
//! SQLite needs free space to open a database and even to delete rows. While the reserve is incomplete, the commands
//! that add data are rejected, so the freed space serves signing in, archiving and deleting.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use crate::server::store::permissions;

const PART_COUNT: u64 = 4;
const MAX_PART_BYTES: u64 = 4 << 20;

pub struct DiskReserve {
    database_path: PathBuf,
    is_full: AtomicBool,
    is_complete: AtomicBool,
}

impl DiskReserve {
    /// Creates the reserve for the database at `database_path`, or releases as much of it as starting needs.
    pub fn open(database_path: PathBuf) -> Self {
        let reserve = Self { database_path, is_full: AtomicBool::new(false), is_complete: AtomicBool::new(true) };
        reserve.resize(0, 0);
        reserve
    }

    pub fn is_disk_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    /// Returns `true` if every part is allocated.
    pub fn is_complete(&self) -> bool {
        self.is_complete.load(Ordering::Relaxed)
    }

    /// Releases or restores parts to match the free space. It never releases the last one, which a restart may need.
    ///
    /// `reusable_bytes` is the size of the database's free pages: deleting rows does not shrink its file.
    pub fn update(&self, reusable_bytes: u64) {
        self.resize(1, reusable_bytes);
    }

    /// Calls [`Self::try_resize`], and logs when the disk becomes full or stops being full.
    fn resize(&self, min_part_count: u64, reusable_bytes: u64) {
        match self.try_resize(min_part_count, reusable_bytes) {
            Ok(is_full) if self.is_full.swap(is_full, Ordering::Relaxed) == is_full => {}
            Ok(true) => tracing::error!("the database's disk is full; new work is rejected until there is space"),
            Ok(false) => tracing::warn!("the database's disk has space again"),
            Err(error) => tracing::debug!(%error, "the disk reserve cannot be maintained"),
        }
    }

    /// Releases or allocates parts, keeping at least `min_part_count`. Returns `true` if the disk then counts as full.
    fn try_resize(&self, min_part_count: u64, reusable_bytes: u64) -> io::Result<bool> {
        let directory = self.database_path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let stats = fs4::statvfs(directory)?;
        let part_bytes = MAX_PART_BYTES.min(stats.total_space() / 32);
        let get_part_path = |index: u64| self.database_path.with_added_extension(format!("reserve{index}"));
        let mut part_count = (0..PART_COUNT).take_while(|index| get_part_path(*index).exists()).count() as u64;

        if stats.available_space() < part_bytes / 2 {
            self.is_complete.store(false, Ordering::Relaxed);
            if part_count > min_part_count {
                fs::remove_file(get_part_path(part_count - 1))?;
            }
            return Ok(true);
        }
        // The margin keeps a part that was just released from being allocated again.
        while part_count < PART_COUNT && fs4::available_space(directory)? >= 3 * part_bytes {
            let path = get_part_path(part_count);
            permissions::create_file(&path)?;
            if let Err(error) = fs4::FileExt::allocate(&fs::File::options().write(true).open(&path)?, part_bytes) {
                return fs::remove_file(path).and(Err(error));
            }
            part_count += 1;
        }
        self.is_complete.store(part_count == PART_COUNT, Ordering::Relaxed);
        Ok(part_count < PART_COUNT && reusable_bytes < PART_COUNT * part_bytes)
    }
}
