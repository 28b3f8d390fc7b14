// Sample files for the preview tests.
/** A PDF with one blank page. Readers rebuild the missing cross-reference table. */
export const PDF = `%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 200 200]>> endobj
trailer <</Root 1 0 R>>
%%EOF`;

/** Creates a WAV file with `seconds` of silence, in 8-bit mono at 8 kHz. */
export function createSilentWav(seconds: number): Buffer<ArrayBuffer> {
  const sampleRate = 8000;
  const wav = Buffer.alloc(44 + sampleRate * seconds, 128);
  wav.write("RIFF....WAVEfmt ");
  wav.writeUInt32LE(wav.length - 8, 4);
  for (const [index, field] of [16, 0x0001_0001, sampleRate, sampleRate, 0x0008_0001].entries())
    wav.writeUInt32LE(field, 16 + 4 * index);
  wav.write("data", 36);
  wav.writeUInt32LE(sampleRate * seconds, 40);
  return wav;
}
