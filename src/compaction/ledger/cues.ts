// What the grammar of a sentence shows, in English, German and Chinese. Telling a rule by its meaning is a model's job.

const anyOf = (...patterns: string[]) => new RegExp(patterns.join("|"), "iu");

/** Where an order can start: a sentence or a clause, after any softening words. */
const CLAUSE = "(?:^[\\W\\d]{0,6}|[:;,–—\\n]\\s*|[.!?] |\\s-\\s)(?:(?:please|also|and|but|so|bitte|und|aber) ){0,3}";
/** After "always" or "never", these show that a subject was left out: "Never heard of it", "Always a pleasure". */
const NO_ORDER =
  "(?:an?|the|in|on|so|too|again|mind|\\w+[^e]ed|\\w{3,}ing|been|had|heard|seen|knew|thought|good|nice|great|glad|happy)\\b";

const FROM_NOW_ON = anyOf(
  "\\b(?:from (?:now|here|today|this point) on|(?:going|moving) forward(?! with)|henceforth|in future(?=,|\\W*$)|until further notice|for the rest of (?:this|our))",
  "\\b(?:ab (?:jetzt|sofort|heute)|von (?:nun|jetzt) an|(?:zu)?künftig|in zukunft)\\b|从现在|从今|今后|(?:^|[，请你])(?:以后|往后)",
);
/** An order that says "always" or "never" in one way or another, or a sentence that calls itself a rule. */
const ALWAYS = anyOf(
  `${CLAUSE}(?:always|never|(?:do not|don['’]?t) ever) (?!${NO_ORDER})\\w`,
  `\\b(?:must|shall|(?:you|we) should|you(?: are| need| have|['’]re)? to|(?:sure|remember|is) to|(?:ensure|sure)(?: that)? you|please) (?:always|never) (?!have |${NO_ORDER})`,
  `${CLAUSE}(?:whenever|(?:every|each|any) time) (?:you|i)\\b[^,]+, (?!(?:i|it|my|the|there|we)\\b)`,
  "\\b(?:at all times|under (?:no|any) circumstances)\\b|^\\W*(?:\\p{L}+ ){0,2}(?:rule|regel)(?: #?\\d+)?:",
  "\\b(?:(?:all|every|each|any)(?: of)?(?: your)? (?:answers?|repl(?:y|ies)|responses?)|(?:in|keep|make) your (?:answers|replies|responses)|jede[rn]? antwort)\\b",
  "^(?:bitte )?(?!(?:ich|wir|e[rs]|sie|d(?:as|er|ie|u)|man|[md]?ein\\w*|wie|schon|noch|fast|nicht|war|ist|hab\\w*) )\\p{L}+ (?:(?:bitte|mir|mich|dich|sie) ){0,2}(?:immer|stets|nie|niemals)\\b",
  "\\b(?:darfst|musst|sollst)\\b.{0,40}\\b(?:immer|stets|nie|niemals)\\b|\\b(?:auf keinen fall|unter keinen umständen) \\p{L}",
  "(?:^|[，请你])(?:永远|始终)|一律|严禁|切勿|每[个条次]回[答复]",
);
const RULES = "(?:rules?|guidelines|conventions|\\p{L}{0,20}regeln)";
/** A heading, or a line that says to keep to what follows. Most lines that merely name rules are about a linter's or a game's. */
const OPENS_RULES = anyOf(
  `^\\W*(?:\\p{L}+ ){0,2}${RULES}(?: (?:for|to|from|für) .{1,40})?[:：]$`,
  `\\b(?:follow|obey|(?:stick|keep|adhere) to|(?:here|these) are (?:my|our)|beachte|befolge) (?:\\p{L}+ ){0,3}${RULES}\\b.{0,40}[:：]$`,
  "^.{0,4}规则(?:如下)?[:：]$|遵[守循].{0,8}规则",
);
/** It limits itself to one occasion. */
const THIS_ONCE = anyOf(
  "\\b(?:this (?:one )?(?:time|once)(?! ?zone)|for (?:now|once|the moment|the time being)|right now|(?<!(?:from|starting|of|after) )to(?:day|night)(?!['’]))\\b",
  "\\b(?:this|the next|your next) (?:one|answer|reply|response|message|turn|run)\\b|\\b(?:just|only) (?:for|in|on) this (?!chat|conversation|session|project|repo)",
  "\\b(?:dies(?:es )?mal|dieses eine mal|ausnahmsweise|vorerst|erst ?mal|(?<!ab )heute)\\b|这一?次|本次|暂时|先别|先不|今天",
);
const NOT_YET = /\byet *(?:[,.;!]|$)|\bnoch nicht\b/i;
const DO_THAT = /(?:ever|always|not|n['’]t) do (?:that|this|it|so)\b/i;
/** Words of obligation, prohibition and scope, which any order may have. */
const DEMANDS = anyOf(
  `${CLAUSE}(?:do not|don['’]?t|stop|no) \\w|\\b(?:must|ha(?:s|ve) to be|only|unless|whenever|before|instead|i (?:want|need) you|i['’]d like you)\\b`,
  "\\b(?:darf\\w*|m[uü]ss\\w*|soll\\w*|nur|kein\\w*|nie|bevor)\\b|不要|不能|别|必须|只|都",
);

/** It tells of the speaker, and does not merely open with "I think". */
const SPEAKER = anyOf(
  "\\b(?:i(?! (?:think|guess|suppose|see|mean|hope|wonder|agree|understand)\\b)|my|we|our|ich|mein\\w{0,2}|wir|unser\\w{0,2})\\b|我",
);
const TO_LISTENER = anyOf(
  "\\b(?:you (?:to|must|should|will|may|can|are)|(?:can|could|would) you|that you(?!['’])|please|du|bitte)\\b|你|您|请",
);
const HAS_SUBJECT = anyOf("\\b(?:i|it|they|there|will|ich|es|wird)\\b|我[想会要就]");
/** It opens or ends by pointing at what was just said, and so means nothing alone. */
const POINTS_BACK = anyOf(
  "^(?:\\p{L}+[,!]? )??(?:(?:that|it|those|they|their)\\b|(?:this|these|das|es) (?:is|are|was|has|ist|war|klingt)\\b|[这那](?:真|很|太|听))",
  "\\b(?:it|that|this|those|them|too)[.!]?$",
);
const DESCRIBES = /^(?:it|that|he|she|they)(?:['’](?:s|re)| is| was| are) [^:;]*$/i;
const ASIDE = anyOf("\\b(?:by the way|btw|fyi|übrigens)\\b|顺便|对了");

/** An order put politely, as a question. */
const REQUEST = anyOf(
  "(?:^|[,:;] |\\b(?:please|and|also) )(?:can|could|would|will|kannst|könntest|können|könnten|würdest) (?:you|du|sie)\\b",
  "可不可以|能不能|能否|(?:能|可以).*吗[?？]$",
);
/** What makes a question of a statement: "…, okay?". */
const TAG = /[,，]\s*(?:\p{L}{1,12} )?\p{L}{1,12}[?？]$/u;
const ASKS_FOR_FACTS = anyOf(
  "^(?:wh(?:at|y|o|ich|ere)|how|is|are|does|did|w(?:as|arum|ie|er|o))\\b|\\b(?:tell me about|explain)\\b|什么|怎么",
);

const RETRACTS = anyOf(
  "\\b(?:take (?:that|it|this) back|never ?mind|scratch that|(?:forget|ignore|disregard) (?:that|what i|about)|changed my mind|(?:lift|drop|cancel|forget)\\w* (?:the|that|my) (?:\\w+ )?(?:rule|ban))",
  "\\b(?:nehme .{0,30}zurück|vergiss|gilt nicht mehr|aufgehoben)|收回|取消|作废",
);
const PERMITS = anyOf(
  "\\b(?:you (?:can|may)|(?:is|are|['’]s) (?:now )?(?:fine|ok(?:ay)?|allowed|permitted)|go ahead|feel free|no longer|any ?more|after all|instead)\\b",
  "\\b(?:darfst|kannst|dürfen|erlaubt|nicht mehr|stattdessen)\\b|可以|允许|不用|不必|不再|改[用成为]",
);
/** An order for a whole class of cases. Alone it may be one task, but in the words of a rule it changes that rule. */
const FOR_ALL = /^(?=.*\b(?:all|every|when(?:ever)?)\b).*\b(?:(?:want|like|need) you to|remember to|please)\b/i;

const SHORTEST_BYTES = 15;

const asks = (sentence: string) => /[?？]$/.test(sentence) && (!TAG.test(sentence) || ASKS_FOR_FACTS.test(sentence));

export function isForOnce(sentence: string): boolean {
  // In "Never merge what is not reviewed yet", the word limits something else.
  return (
    (THIS_ONCE.test(sentence) || (NOT_YET.test(sentence) && !ALWAYS.test(sentence))) && !FROM_NOW_ON.test(sentence)
  );
}

export const opensRules = (leadIn: string) => OPENS_RULES.test(leadIn);

/** Whether it means nothing without the sentence beside it: "Just this once.", "Never do that again." */
export function leansOnNeighbour(sentence: string): boolean {
  if (sentence.length > 60) return false;
  const rest = sentence.replace(THIS_ONCE, "");
  return rest === sentence ? DO_THAT.test(sentence) : Buffer.byteLength(rest.trim()) <= 10;
}

/** Whether it is an order that says of itself that it lasts. */
export function isPlainRule(sentence: string): boolean {
  if (isForOnce(sentence) || (asks(sentence) && !REQUEST.test(sentence))) return false;
  if (ALWAYS.test(sentence)) return TO_LISTENER.test(sentence) || !DESCRIBES.test(sentence);
  // Anything can hold from now on: "I get up early", or "what I am about to tell you". An order says what to do.
  if (!FROM_NOW_ON.test(sentence) || POINTS_BACK.test(sentence.replace(FROM_NOW_ON, "").replace(/\W+$/, "")))
    return false;
  return TO_LISTENER.test(sentence) || !HAS_SUBJECT.test(sentence);
}

/** Whether its wording shows that it is no standing rule, whatever a model says. */
export function isPlainlyNoRule(sentence: string): boolean {
  return isForOnce(sentence) || (asks(sentence) && ASKS_FOR_FACTS.test(sentence) && !isPlainRule(sentence));
}

/** 2 for a sentence that takes something back, 1 for one that may allow or change something, else 0. */
export function amendmentStrength(sentence: string): number {
  if (asks(sentence) || isForOnce(sentence)) return 0;
  return RETRACTS.test(sentence) ? 2 : Number(PERMITS.test(sentence) || FOR_ALL.test(sentence));
}

/**
 * 0 for what cannot stand alone as a fact, 1 for a bare statement, and more for one with a name or a figure, about the
 * speaker, or with a demand. `terms` is how many words in it say something.
 */
export function factStrength(sentence: string, terms: number): number {
  if (asks(sentence) && !ASIDE.test(sentence)) return 0;
  const [personal, demands] = [SPEAKER.test(sentence), DEMANDS.test(sentence)];
  const specific = /\d|\p{Ll} ['"]?\p{Lu}\p{Ll}/u.test(sentence);
  // Cut loose from its turn, an order for "this time" reads as one for now.
  if (isForOnce(sentence) && (demands || !(personal || specific))) return 0;
  const exclaims = !personal && /[!！]$/.test(sentence);
  if (!specific && !demands && (exclaims || (POINTS_BACK.test(sentence) && !(personal && terms > 3)))) return 0;
  // Greetings, nods and go-aheads are short in every language.
  if (!personal && (terms < (specific || demands ? 2 : 3) || Buffer.byteLength(sentence) < SHORTEST_BYTES)) return 0;
  return 1 + 0.75 * Number(specific) + 0.5 * (Number(personal) + Number(demands));
}
