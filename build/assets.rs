//! Generates `assets.rs`, which `src/web/assets.rs` includes.

use std::{
    collections::BTreeMap,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    path::Path,
    thread,
    time::SystemTime,
};

use super::{bindings::Bundle, script::Result};

/// Writes the public files, the style sheet and `bundle` to `output_directory`, with the code that embeds them.
///
/// `bundle` is `None` in a debug build, whose files are not compressed.
pub fn embed(bundle: Option<Bundle>, output_directory: &Path) -> Result<()> {
    let mut files = read_directory("public")?;
    files.insert("taskwatch.css".into(), read_directory("style")?.into_values().flatten().collect());
    let is_release = bundle.is_some();
    let mut hasher = DefaultHasher::new();
    let mut code = String::new();
    if let Some(bundle) = bundle {
        files.extend(bundle.files);
        let chunks: String = bundle.chunks.iter().map(|(name, stems)| format!("({name:?}, &{stems:?}),")).collect();
        code += &format!("static CHUNKS: &[(&str, &[&str])] = &[{chunks}];\n");
    } else {
        // The bundle does not exist yet, and browsers must not reuse the previous one.
        SystemTime::now().hash(&mut hasher);
    }
    files.hash(&mut hasher);
    code += &format!("pub const URL_PREFIX: &str = \"/assets/{:016x}\";\n", hasher.finish());

    code += "static FILES: &[File] = &[\n";
    // On threads, because nothing else can be compiled until this script ends.
    let encoded_files = thread::scope(|scope| {
        let threads: Vec<_> = files.values().map(|bytes| scope.spawn(move || encode(bytes, is_release))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("compression does not panic"))
            .collect::<io::Result<Vec<_>>>()
    })?;
    for (name, encodings) in files.keys().zip(encoded_files) {
        for (encoding, bytes) in encodings {
            let path = output_directory.join(format!("{name}.{encoding}"));
            fs::write(&path, bytes)?;
            code += &format!("File {{ name: {name:?}, encoding: {encoding:?}, bytes: include_bytes!({path:?}) }},\n");
        }
    }
    Ok(fs::write(output_directory.join("assets.rs"), code + "];\n")?)
}

fn read_directory(directory: &str) -> Result<BTreeMap<String, Vec<u8>>> {
    let read_entry = |entry: fs::DirEntry| Ok((entry.file_name().to_string_lossy().into(), fs::read(entry.path())?));
    fs::read_dir(directory)?.map(|entry| read_entry(entry?)).collect()
}

/// Returns `bytes` in each `Content-Encoding`, smallest first. Without `compresses`, that is only `identity`.
fn encode(bytes: &[u8], compresses: bool) -> io::Result<Vec<(&'static str, Vec<u8>)>> {
    let identity = ("identity", bytes.to_vec());
    if !compresses {
        return Ok(vec![identity]);
    }
    let mut brotli = brotli::CompressorWriter::new(Vec::new(), 4096, 11, 22);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    brotli.write_all(bytes)?;
    gzip.write_all(bytes)?;
    Ok(vec![("br", brotli.into_inner()), ("gzip", gzip.finish()?), identity])
}
