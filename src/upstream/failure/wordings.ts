/**
 * The kinds of phrase that errors are made of, as patterns over an `ErrorBody`'s messages. Every gap
 * between two words is bounded, which keeps matching linear.
 */

const raw = String.raw;
export const anyOf = (...patterns: string[]) => `(?:${patterns.join("|")})`;
export const phrase = (...patterns: string[]) => new RegExp(anyOf(...patterns));
/** Up to `length` characters of the same sentence. */
export const gap = (length: number) => raw`(?:[^.。]|\.(?! )){0,${length}}?`;

/** Names of the window. A bare "context" is not one: Go servers say "context deadline exceeded". */
export const WINDOW = anyOf(
  "context[ _-]?(?:window|length|size|limit|len\\b|capacity|budget|tokens)",
  "(?:max(?:imum)?|models?|available)[ _]context",
  "max(?:imum)?[ _](?:allowed |supported |total )?(?:model|seq|sequence|prompt|input|total)[ _](?:len(?:gth)?|tokens?)",
  "model[ _]max(?:imum)?[ _]len(?:gth)?",
  raw`\b(?:n|num)_ctx`,
  "上下文(?:窗口|长度|限制)?",
);
/** Names of the request's output cap. */
export const OUTPUT_CAP = anyOf(
  "max_?(?:completion_?|output_?|new_?|gen_?)?tokens(?:_to_sample)?",
  "max(?:imum)? (?:completion|output|new) (?:tokens|length)",
  "maximum tokens (?:you )?requested",
  "num_predict|n_predict|max_gen_len",
);
const INPUT = anyOf(
  raw`\b(?:prompts?|inputs?|messages?|conversation|history|request(?:ed)?|context|query|sequence|payload|body|text|content)(?:\b|_)`,
  "输入|提示词|消息|对话|会话|请求|上下文|内容|文本",
);
const TOO_BIG = anyOf("too[ _](?:long|large|big)", "overlong|oversized?", "过长|太长|超长|过大|太大|过多");
export const EXCEEDS = anyOf(
  "exceed|overflow|surpass",
  "(?:longer|larger|greater|more|bigger|higher) than",
  raw`\b(?:over|above|beyond|past) (?:the|this|its|max|limit)`,
  "(?:not|cant|cannot|wont|doesnt) fit",
  "must (?:be|have) (?:<|less than|fewer than|at most|under|below|shorter)",
  raw`\d(?: tokens)?\)? ?>`,
  "超(?!时)|大于|溢出",
);
const LIMIT = anyOf("limit|max|allowed|permitted|supported|capacity|threshold", "限制|上限|最大|限额");
const LENGTH = anyOf("tokens?|length|size|characters|chars|bytes", "长度|字符|字数|大小|令牌");

export const windowCode = phrase("context.?(?:length|window|size|limit)?.?(?:exceed|overflow|too.?l|limit)");
export const tooBigCode = phrase(
  "(?:prompt|input|request|payload|messages?|content)_?(?:tokens?|length|size|entity|body)?_?(?:too_?l|exceed|limit_exceed)",
  "max_prompt_tokens|too_many_(?:input_)?tokens|token_quantity_exceeded",
  "^(?:(?:string|array)_)?(?:too_long|above_max_length)$",
);

/** Phrases that leave no doubt, mostly because they name the window. */
export const windowExceeded = phrase(
  `(?:${EXCEEDS}|${TOO_BIG}|not enough (?:room|space)|out of (?:room|space)|reached|fill(?:s|ed))${gap(70)}${WINDOW}`,
  `${WINDOW}${gap(50)}(?:${EXCEEDS}|${TOO_BIG}|is full|reached|exhausted|not enough|已满|不足)`,
  raw`${WINDOW}${gap(25)}\d.{0,40}?(?:however|but|while|yet|但)\b.{0,80}?\d`,
  raw`${WINDOW} is (?:just |only )?\d+k?(?: tokens|!)`,
  "prompt (?:is )?too long",
  "context.?(?:overflow|is full)|out of context\\b",
);

/** The input, or a count of it, is too big for some limit. */
export const inputTooBig = phrase(
  `${INPUT}${gap(45)}${TOO_BIG}`,
  `(?:${TOO_BIG}|too many) ${INPUT}`,
  "too many (?:total |text ){0,2}tokens",
  `${INPUT}${gap(40)}${LENGTH}${gap(40)}${EXCEEDS}`,
  `${LENGTH}${gap(30)}${INPUT}${gap(40)}${EXCEEDS}`,
  `${INPUT}${gap(40)}${EXCEEDS}${gap(50)}${LENGTH}`,
  raw`\b(?:prompt|input|messages|conversation|history) (?:has |have )?exceed\w* (?:the |your )?${LIMIT}`,
  raw`${INPUT}${gap(20)}\d tokens${gap(10)}(?:but|while|however)${gap(40)}(?:only|${LIMIT})`,
  `(?:total|number of|too many) tokens${gap(50)}${EXCEEDS}`,
  `token(?:s|[ _]count)?${gap(20)}${EXCEEDS}${gap(30)}${LIMIT}`,
  `${EXCEEDS}${gap(30)}token[ _]limit|token[ _]limit (?:is |was |has been )?(?:exceeded|reached)`,
  `(?:reduce|shorten|trim) (?:the |your )?(?:(?:length|size) of (?:the |your )?)?${INPUT}`,
  `(?:压缩|缩短|减少|精简)${gap(6)}${INPUT}`,
);

export const mentionsInput = phrase(
  raw`\b(?:prompts?|inputs?|messages?|conversation|history)(?:\b|_)`,
  "输入|提示词|消息",
);
export const mentionsTokens = phrase("token|令牌", WINDOW);
export const sizeUnit = phrase(
  raw`\b(?:bytes?|characters?|chars|items|payload|entity|body|string|array|list)\b|\d ?[kmg]i?b\b|字节|字符`,
  "^(?:string|array)_|request[ _](?:size|too[ _]large|exceeds the maximum size)|too many (?:input )?messages|number of messages",
);

const OUT_OF_RANGE = anyOf(
  EXCEEDS,
  TOO_BIG,
  "too high|range|between|at most|up to|<=|> ?\\d|less than|above.max|范围|不能|不得",
);
export const outputCapTooBig = phrase(
  `${OUTPUT_CAP}.{0,100}?${OUT_OF_RANGE}`,
  `${OUT_OF_RANGE}${gap(40)}${OUTPUT_CAP}`,
  `(?:output|completion) tokens?${gap(40)}(?:${EXCEEDS}|${TOO_BIG})`,
  `${EXCEEDS}${gap(40)}(?:output|completion) (?:tokens?|limit)`,
  `(?:输出|生成)${gap(15)}(?:${EXCEEDS}|${TOO_BIG})`,
);
export const outputCapTooSmall = phrase("must be (?:greater than|larger than|at least|>)|below minimum");
export const outputCapField = phrase(OUTPUT_CAP);
export const outOfRange = phrase(OUT_OF_RANGE);

/** Input and output were added up, whether or not the figures are given. */
export const sumOfBoth = phrase(
  raw`(?:${INPUT}|tokens)${gap(30)}(?:\+|\bplus\b|\band\b|加|与|和) ?\(?(?:the |requested |maximum ){0,2}(?:${OUTPUT_CAP}|output|completion|输出)`,
  raw`\d \+ \d`,
  raw`${OUTPUT_CAP}${gap(20)}(?:\+|\bplus\b|\band\b) ?(?:the )?(?:prompt|input|messages)`,
);

export const rateLimit = phrase(
  raw`rate[ _-]?limit|throttl|quota|too[ _]?many[ _]?requests|resource[ _]?(?:has been )?exhausted|\b[tr]p[mdh]\b`,
  raw`(?:tokens?|requests?|images?)(?:[ _-]per[ _-]|/)(?:sec|min|hour|day|week|month)|(?:hourly|daily|weekly|monthly|usage) (?:\w+ )?limit|concurren`,
  "wait before trying|限流|频率|频繁|速率|配额|并发|每分钟|每日",
);
export const billing = phrase(raw`\b(?:credits?|billing|balance|afford|payment|spend(?:ing)?)\b`, "余额|欠费|额度");

/** The server cannot hold the model at its configured window, whatever the prompt. */
export const cannotLoad = phrase("failed to (?:allocate|load)|more (?:system )?memory");

/** Too big or too slow, but not in a way that a shorter history would cure. */
export const anotherSubject = phrase(
  raw`\b(?:image|file|audio|video|pdf|attachment|schema|header|cookie|uri|url|stop sequence|grammar|metadata)s?\b(?! and (?:text|message))${gap(50)}(?:${EXCEEDS}|${TOO_BIG})`,
  raw`(?:(?:tool|function|model|property)[ _.](?:name|description)|[._](?:id|name|description)\b|cache_key|\b(?:tools|stop|user):)${gap(50)}(?:${EXCEEDS}|${TOO_BIG})`,
  "too many (?:tools|functions|files)|(?:took|taking|takes|waited) too long",
  "budget_tokens|thinking.?budget",
  `(?:名称|图片|图像|文件|音频|视频|描述)${gap(15)}(?:${EXCEEDS}|${TOO_BIG})`,
);
/** A blamed field that holds the history, or the text of one message. */
export const historyField =
  /^(?:messages|inputs?|prompt|contents)(?:[_.]?(?:tokens|text)|(?:\.?\[?\d*\]?)?(?:\.(?:content|output|text|str|user|tool|assistant|(?:tool_calls|function|arguments))(?:\[\d+\]|\.\d+)?){0,4})$/;
