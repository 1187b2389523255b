const STOP_WORDS = new Set(
  `a about after again all also am an and any are as at be because been before being but by can could did do does doing
  don for from get got had has have he her here him his how i if in into is it its just know let like me more most my no
  not now of off ok okay on once one only or other our out over please re remember remind s said say she should so some
  t tell than thank thanks that the their them then there these they this those to told too up us ve very was we were
  what when where which while who whom whose why will with would yes you your earlier mention mentioned way ll m d
  aber als auch auf aus bei bin bis bitte da dann das dass dem den der des die doch du ein eine einem einen einer er es
  für hab habe hat hatte ich ihr im ist ja kann mal mein meine meinem meinen meiner mich mir mit nach nicht noch nur
  oder sich sie sind und uns vom von vor war wann welche welchem welchen welcher wer wie wir wo zu zum zur
  什么 我的 我们 你的 这个 那个 一下 可以 怎么 是什 请问 记得 之前 的是`.split(/\s+/),
);

const WORDS =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー]+|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{N}\p{M}]){1,40}/gu;
const UNSPACED = /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー]/u;
const ASCII_WORDS = /[a-z0-9]{1,40}/g;
/** Particles and pronouns, which join any two words. */
const FUNCTION_CHARACTERS = /[的了是在我你他她它们吗呢吧啊和与也都就有这那哪什么个]/;

/** The distinct search terms of a text: word stems, and characters and their pairs where a script has no spaces. */
export function termsOf(text: string): Set<string> {
  const terms = new Set<string>();
  const lower = text.toLowerCase();
  for (const word of lower.match(/[\u0080-\uffff]/.test(lower) ? WORDS : ASCII_WORDS) ?? []) {
    if (word.charCodeAt(0) > 0x7f && UNSPACED.test(word)) addUnspaced(terms, word);
    else if (!STOP_WORDS.has(word)) terms.add(stem(word));
  }
  return terms;
}

function addUnspaced(terms: Set<string>, run: string): void {
  for (const part of run.split(FUNCTION_CHARACTERS)) {
    for (let at = 0; at < part.length; at++) {
      terms.add(part.charAt(at));
      const pair = part.slice(at, at + 2);
      if (!STOP_WORDS.has(pair)) terms.add(pair);
    }
  }
}

/** Crude on purpose: `allergy` meets `allergic`, and `Hund` meets `Hundes`, with no dictionary. */
function stem(word: string): string {
  if (word.length <= 3 || /\d/.test(word)) return word;
  const root = word.replace(/(?<=...)(?:ings?|ies|ied|ers?|ed|es|en|[esy])$/, "");
  return root.replace(/(?<=..)(.)\1$/, "$1").slice(0, 6);
}
