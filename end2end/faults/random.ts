import { createHash } from "node:crypto";

/** A seeded random number generator. Each actor has its own, so that timing does not affect its sequence. */
export class Random {
  private drawCount = 0;

  constructor(private readonly seed: string) {}

  /** Returns an independent generator whose seed is derived from this one's and `name`. */
  fork(name: string): Random {
    return new Random(`${this.seed}/${name}`);
  }

  /** Returns `true` with the given `probability`. */
  nextBoolean(probability: number): boolean {
    return this.nextFraction() < probability;
  }

  /** Returns an integer from `min` to `max`, inclusive. */
  nextInteger(min: number, max: number): number {
    return min + Math.floor(this.nextFraction() * (max - min + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.nextInteger(0, choices.length - 1)];
  }

  bytes(length: number): Uint8Array<ArrayBuffer> {
    const hash = createHash("shake256", { outputLength: length });
    return new Uint8Array(hash.update(`${this.seed}#${this.drawCount++}`).digest());
  }

  private nextFraction(): number {
    return new DataView(this.bytes(4).buffer).getUint32(0) / 2 ** 32;
  }
}
