// Reads the headers of zstd frames and blocks (RFC 8878), which bound a body's size before any of it is decoded.

/** What the decoded bytes number, at least and at most. */
export type Bounds = { least: number; most: number };

/** Says what is wrong with a body, in words that follow "it". */
export class ZstdError extends Error {}

const FRAME_MAGIC = 0xfd2fb528;
/** Frames that hold no content have this magic number, but for its last four bits. */
const SKIPPABLE_MAGIC = 0x184d2a50;
const [RAW, RUN] = [0, 1];
const LARGEST_BLOCK = 128 * 1024;
/** As in the reference decoder, so the upstream would refuse more too. */
const LARGEST_WINDOW = 128 * 1024 * 1024;
/** Each block takes time however little it holds. An encoder fills this many with gigabytes. */
const MOST_BLOCKS = 100_000;

/** Throws a `ZstdError` where the body is not a whole number of frames. */
export function boundsOf(body: Buffer): Bounds {
  const reader = new HeaderReader(body);
  const bounds = { least: 0, most: 0 };
  while (!reader.ended) {
    const { least, most } = reader.frame();
    bounds.least += least;
    bounds.most += most;
  }
  return bounds;
}

class HeaderReader {
  #at = 0;
  #blocks = 0;

  constructor(private readonly body: Buffer) {}

  get ended(): boolean {
    return this.#at === this.body.length;
  }

  frame(): Bounds {
    const magic = this.#number(4);
    if (magic - (magic % 16) === SKIPPABLE_MAGIC) {
      this.#skipBlock(this.#number(4));
      return { least: 0, most: 0 };
    }
    if (magic !== FRAME_MAGIC) throw new ZstdError("holds bytes that are no zstd frame");
    const { declared, checksummed } = this.#header();
    const held = this.#content();
    this.#skip(checksummed ? 4 : 0);
    if (declared === undefined) return held;
    if (declared < held.least || declared > held.most) throw new ZstdError("declares a size that it does not have");
    return { least: declared, most: declared };
  }

  #header() {
    const flags = this.#number(1);
    const [sizeFlag, singleSegment, checksummed, dictionaryFlag] = [flags >> 6, (flags >> 5) & 1, flags & 4, flags & 3];
    const window = singleSegment ? 0 : this.#number(1);
    if (2 ** (10 + (window >> 3)) * (1 + (window & 7) / 8) > LARGEST_WINDOW)
      throw new ZstdError("declares a window of over 128 MB");
    if (this.#number((1 << dictionaryFlag) >> 1) !== 0) throw new ZstdError("needs a dictionary");
    const sizeBytes = sizeFlag === 0 ? singleSegment : 1 << sizeFlag;
    const declared = sizeBytes === 0 ? undefined : this.#number(sizeBytes) + (sizeBytes === 2 ? 256 : 0);
    return { declared, checksummed };
  }

  #content(): Bounds {
    const held = { least: 0, most: 0 };
    for (let last = 0; !last; ) {
      const header = this.#number(3);
      const [kind, size] = [(header >> 1) & 3, header >> 3];
      this.#skipBlock(kind === RUN ? 1 : size);
      const plain = kind === RAW || kind === RUN;
      held.least += plain ? size : 0;
      held.most += plain ? size : LARGEST_BLOCK;
      last = header & 1;
    }
    return held;
  }

  #skipBlock(length: number): void {
    if (++this.#blocks > MOST_BLOCKS) throw new ZstdError(`has over ${MOST_BLOCKS.toLocaleString("en")} blocks`);
    this.#skip(length);
  }

  #skip(length: number): void {
    this.#at += length;
    if (this.#at > this.body.length) throw new ZstdError("ends in the middle of a frame");
  }

  /** Little-endian, of up to eight bytes. */
  #number(length: number): number {
    this.#skip(length);
    let value = 0;
    for (let back = 1; back <= length; back++) value = value * 256 + this.body.readUInt8(this.#at - back);
    return value;
  }
}
