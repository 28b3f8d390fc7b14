//! Decodes bytes as text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// How much of a file the detector reads, from its first byte that is not ASCII.
const DETECTION_BYTES: usize = 256 * 1024;
/// PDF; the ZIP of Office and OpenDocument files; and the container of older and encrypted Office files.
const DOCUMENT_SIGNATURES: [&[u8]; 3] = [b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

/// Returns `true` if `bytes` start like a document, which must be converted and not decoded.
pub fn is_document(bytes: &[u8]) -> bool {
    DOCUMENT_SIGNATURES.iter().any(|signature| bytes.starts_with(signature))
}

/// Decodes Unicode or a legacy encoding, or returns `None` for binary data.
///
/// Unless `is_whole`, `bytes` may end in mid-character.
pub fn decode(bytes: &[u8], is_whole: bool) -> Option<String> {
    decode_unicode(bytes, is_whole).or_else(|| {
        // Every byte sequence is valid in some legacy encoding, so control characters are what tells binary data apart.
        let is_binary = bytes.iter().any(|byte| *byte < b' ' && !b"\t\n\r\x0b\x0c\x1a\x1b".contains(byte));
        if is_binary || Encoding::for_bom(bytes).is_some() {
            return None;
        }
        let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + DETECTION_BYTES);
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes[..end], is_whole && end == bytes.len());
        decode_with(detector.guess(None, Utf8Detection::Deny).new_decoder(), bytes, is_whole)
    })
}

/// Like [`decode`], but only for UTF-8, and for UTF-16 with a byte-order mark.
pub fn decode_unicode(bytes: &[u8], is_whole: bool) -> Option<String> {
    decode_with(UTF_8.new_decoder(), bytes, is_whole)
}

/// Decodes `bytes` with `decoder`. Returns `None` if they are malformed or contain NUL.
pub fn decode_with(mut decoder: encoding_rs::Decoder, bytes: &[u8], is_whole: bool) -> Option<String> {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len())?);
    let (_, _, is_malformed) = decoder.decode_to_string(bytes, &mut text, is_whole);
    Some(text).filter(|text| !is_malformed && !text.contains('\0'))
}
