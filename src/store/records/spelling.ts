// A client sends a reply back in its own JSON library's spelling, which escapes other characters than the upstream did.

/**
 * Which characters are escaped: `w` for all past ASCII, `/` for the slash, and after a space those of ASCII that go by
 * their code. With `U` the codes are in capitals. Records store it, so its meaning never changes.
 */
export type Spelling = string;

const CODE = /\\u([\da-f]{4})/gi;
/** An escape, or a character that some library escapes. */
const SPELT = /\\u[\da-f]{4}|\\["\\/]|[<>&'+`=/\u007f-\uffff]/gi;

/** How this piece of JSON spells. */
export function spellingOf(json: string): Spelling {
  const codes = [...new Set(Array.from(json.matchAll(CODE), ([, code = ""]) => code))];
  const characters = codes.map((code) => String.fromCharCode(Number.parseInt(code, 16)));
  // Go escapes these two line breaks, and nothing else past ASCII.
  const wide = characters.some((character) => /[^\0-~\u2028\u2029]/.test(character)) ? "w" : "";
  const flags = wide + (codes.some((code) => /[A-F]/.test(code)) ? "U" : "") + (json.includes("\\/") ? "/" : "");
  const ascii = characters.filter((character) => /[<>&'+`="]/.test(character)).sort();
  return `${flags} ${ascii.join("")}`.trimEnd();
}

export function respelt(json: string, spelling: Spelling): string {
  if (spelling === "" && !/\\[u/]/.test(json)) return json;
  const [flags = "", ascii = ""] = spelling.split(" ");
  return json.replace(SPELT, (written) => {
    const code = written.length === 6 ? Number.parseInt(written.slice(2), 16) : written.charCodeAt(written.length - 1);
    const [character, hex] = [String.fromCharCode(code), code.toString(16).padStart(4, "0")];
    if (code > 0x7e ? flags.includes("w") : ascii.includes(character))
      return `\\u${flags.includes("U") ? hex.toUpperCase() : hex}`;
    if (code < 0x20) return written;
    return '"\\'.includes(character) || (character === "/" && flags.includes("/")) ? `\\${character}` : character;
  });
}
