// The wordings by which a sentence shows that it is a standing rule, or a fact about its speaker.

const anyOf = (...patterns: string[]) => new RegExp(patterns.join("|"), "iu");

/** Where an order starts: a sentence or a clause, after any softening words. */
const ORDER =
  "(?:^|[:;,–—]\\s*|\\s-\\s|\\b(?:and|but|und|aber) )[\\W\\d]{0,6}(?:(?:please|also|and|but|oh|so|just|kindly|now|bitte|und|außerdem|ach)\\b[ ,]*){0,3}";
const STYLE_VERBS =
  "use|answer|reply|respond|write|speak|keep|avoid|format|call|address|refer|prefer|stick|limit|include|start|begin|end|sign|put|give|show|spell|cite|quote|round|mark|label|name|prefix|indent|treat|assume|ask|express|state|leave|skip|omit|stay|be|wrap|list|convert|follow|run|add|check with|confirm|warn|remind|tell me (?:if|when|before)";
const GERMAN_VERBS =
  "antworte|schreib|sprich|verwende|benutze|nutze|vermeide|halte|nenn|duze|sieze|gib|formatiere|achte|beginne|beende|frag|bleib|fass|verzichte|lass|prüf";

/** Says outright that it holds from here on, or that an earlier rule no longer does. */
const LASTING = anyOf(
  "\\b(?:from now on|from here on|from this point|going forward|henceforth|at all times|under no circumstances|on no account|for the rest of (?:this|the|our)|until (?:i say|further notice))",
  "\\b(?:(?:ground|house|standing|new|one|another|first|second|last|my|a|that|the) rule|rule(?: #?\\d+)?:|as a rule|important:|constraint:|requirement:|policy:)",
  `${ORDER}(?:never|always|do not|don['’]?t(?! (?:worry|hesitate|know|think|be afraid))|stop \\w+ing|no more|only (?:ever|use))\\b`,
  "\\b(?:you|we) (?:must|shall|are (?:not|never) (?:to|allowed)|may (?:not|never|now)|can now|should (?:never|always|not|only)|(?:are to |need to |have to )?(?:never|always) use)",
  "\\b(?:to|must|should|please) (?:never|always)\\b|\\bmust(?: not|n['’]t)\\b|\\b(?:is|are) (?:forbidden|banned|off[- ]limits|not allowed|mandatory)",
  "\\b(?:answer|reply|respond|write|speak|talk)(?: to me| only| back)* in (?:english|german|french|spanish|chinese|japanese|italian|dutch|portuguese|russian|korean)",
  "\\b(?:forget|ignore|scratch|disregard) (?:that|what i|my|the (?:earlier|previous|last))|\\bno longer (?:need|applies|want|have to)|\\bcall me\\b|\\baddress me\\b",
  "\\b(?:ab (?:jetzt|sofort|heute)|von (?:nun|jetzt) an|künftig|zukünftig|in zukunft|niemals|stets|keinesfalls|auf keinen fall|unter keinen umständen|grundsätzlich|regel|verboten|ausschließlich)\\b",
  "\\bdu (?:darfst|musst|sollst)\\b|\\b(?:darfst|musst|sollst) du\\b|\\b(?:darf|dürfen) .{0,40}\\b(?:nie|nicht|kein\\w*)\\b",
  `^(?!ich\\b|wir\\b|es\\b|das\\b|er\\b|sie\\b|die\\b|der\\b|mein)\\p{L}+ (?:\\S+ ){0,4}(?:immer|nie)\\b|^(?:immer|nie)\\b|${ORDER}(?:${GERMAN_VERBS})\\w{0,2} .{0,40}\\b(?:auf deutsch|auf englisch|kein\\w*|nicht|nur)\\b`,
  "从现在|从今|今后|以后|往后|永远|始终|一律|一定要|务必|必须|禁止|严禁|不要|不得|不准|不许|切勿|请勿|绝不|千万|规则|规定|只能|只用|不再|叫我|称呼我|(?:用|以)[中英德日法][文语]",
);

/** An order or a wish that may be meant only once. */
const DIRECTIVE = anyOf(
  `${ORDER}(?:${STYLE_VERBS}|make sure|ensure|remember|no(?= )|only)\\b(?! (?:problem|worries|idea|thanks|such))`,
  "\\b(?:must|should(?:n['’]t)?|ha(?:s|ve) to|needs? to|(?:is|are) to be|whenever|every time|each time|by default|instead|throughout)\\b",
  "\\bi(?:['’]d| would)? (?:prefer|rather|expect|insist|require|(?:do not|don['’]t|never) want|(?:want|need|like) (?:you|all|every|each|it if))\\b",
  "\\b(?:all|every|each|any) (?:\\w+ ){0,2}(?:answers?|repl(?:y|ies)|responses?|messages?)\\b",
  `${ORDER}(?:${GERMAN_VERBS}|kein|nur)\\w{0,2}\\b|\\b(?:muss|müssen|soll|sollen|sollten?|jedes mal|stattdessen|bitte|ich (?:möchte|will|bevorzuge))\\b`,
  "\\b(?:only|please)[.!]?$|, (?:not|never) \\w+|\\b(?:tabu|bevor du|wenn du)\\b",
  "不能|不可|统一|每[个条]|时要|先问|以内|尽量|请|记住|记得|每次|所有|都要|应该|需要|避免|保持|改用|改成|别|总是|希望",
);

/** Asks for one thing, once. */
const ONE_OFF = anyOf(
  "\\b(?:give|show|write|list|name|add|run|convert|make) (?:me |us )?(?:an?|the|some|this|that|it|\\d+)\\b",
  "\\bplease (?:explain|tell|describe|help|find|fix|check|look|read|summari[sz]e)\\b|\\b(?:gib|schreib|nenn)e? mir\\b|请(?:问|帮|解释|介绍|告诉)",
);

/** Makes a directive general. */
const GENERAL = anyOf(
  "\\b(?:all|every|each|any|only|always|never|whenever|when|unless|before|under|at most|no more than|instead|not|no|your (?:answers|replies|responses))\\b",
  "\\b(?:alle\\w?|jede\\w?|nur|immer|nie|wenn|höchstens|statt|kein\\w*|nicht)\\b|每|所有|都|只|不",
);

const PERSONAL = anyOf(
  "\\b(?:my|our|mine|i['’](?:m|ve)|i (?!think|see|guess|mean|hope|wonder|agree|understand|appreciate)\\w+|we \\w+)\\b",
  "\\b(?:mein\\w{0,2}|unser\\w{0,2}|ich|wir)\\b|我",
);
const ASIDE = anyOf(
  "\\b(?:by the way|btw|fyi|incidentally|for the record|for what it['’]s worth|just so you know|in case|side note|unrelated|as it happens|übrigens|nebenbei)\\b|顺便|对了|另外",
);

/** A rule put politely, as a question. */
const REQUEST = anyOf(
  "(?:^|[,:;] |\\b(?:please|and|also) )(?:can|could|would|will|kannst|könntest|können|könnten|würdest) (?:you|du|sie)\\b",
  "可不可以|能不能|能否|(?:能|可以).*吗[?？]$",
);
/** What makes a question of a statement: "…, okay?". */
const TAG =
  /[,，]\s*(?:\p{L}+ )?(?:ok(?:ay)?|all ?right|right|understood|got it|deal|please|you|ja|klar|verstanden|einverstanden|bitte|[好行][吗么不]好?|可以吗|明白了?吗)[?？]$/iu;
const ABOUT_ANSWERS = /\b(?:your (?:answers|replies|responses)|(?:deine|ihre)n? antworten)\b/i;

const RETRACTS = anyOf(
  "\\b(?:take (?:that|it|this) back|never ?mind|scratch that|forget (?:that|what|about)|changed my mind|(?:lift|drop|cancel)\\w* (?:the|that|my) (?:\\w+ )?(?:rule|ban))",
  "\\b(?:nehme .{0,30}zurück|vergiss|gilt nicht mehr|aufgehoben)|收回|取消|作废",
);
const PERMITS = anyOf(
  "\\b(?:you (?:can|may)|(?:is|are|['’]s) (?:now )?(?:fine|ok(?:ay)?|allowed|permitted)|go ahead|feel free|no longer|any ?more|after all|instead|actually|again|from now on|switch)\\b",
  "\\b(?:darfst|kannst|dürfen|erlaubt|wieder|doch|nicht mehr|stattdessen|ab (?:jetzt|sofort))\\b|可以|允许|不用|不必|不再|改[用成为]",
);

const asks = (sentence: string) => /[?？]$/.test(sentence) && !TAG.test(sentence);

/** 2 for a standing rule, 1 for a general directive, 0.5 for any other, else 0. */
export function ruleStrength(sentence: string): number {
  if (asks(sentence) && !REQUEST.test(sentence)) return 0;
  if (LASTING.test(sentence)) return 2;
  if (asks(sentence)) return ABOUT_ANSWERS.test(sentence) ? 1 : 0;
  if (!DIRECTIVE.test(sentence)) return 0;
  return GENERAL.test(sentence) ? 1 : ONE_OFF.test(sentence) ? 0 : 0.5;
}

/** 2 for a sentence that takes something back, 1 for one that may allow or change something, else 0. */
export function amendmentStrength(sentence: string): number {
  if (asks(sentence)) return 0;
  return RETRACTS.test(sentence) ? 2 : Number(PERMITS.test(sentence));
}

/** How much a sentence looks like a fact worth keeping: 0 for a question, and some for any statement. */
export function factStrength(sentence: string): number {
  const aside = ASIDE.test(sentence) ? 1 : 0;
  if (asks(sentence) && !aside) return 0;
  const specific = /\d|\s\p{Lu}\p{Ll}/u.test(sentence) ? 0.25 : 0;
  return 1 + aside + specific + (PERSONAL.test(sentence) ? 0.5 : 0);
}
